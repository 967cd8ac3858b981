"""Build the dataset. `--help` lists the options."""

from selftrain.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
