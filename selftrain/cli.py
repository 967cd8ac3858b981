"""The command line's flags and exit statuses. Nothing heavy is imported here."""

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from selftrain import __version__
from selftrain.errors import InputError, SelfTrainError

PUSH_FLAGS = ("repo_id", "private", "create_pr", "tag", "dry_run", "overwrite")
BUILD_FLAGS = ("configs", "out", "cache_dir", "logbook", "push")
# The statuses that a shell gives a program that is ended by SIGINT and by SIGPIPE.
INTERRUPTED = 130
CLOSED_PIPE = 141


def parser() -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(
        description="Compute, check and publish the self-training dataset.",
        epilog="Exit status: 0 done; 1 a check or a verification failed; 2 bad input; "
        "3 the Hub refused or could not be reached.",
        allow_abbrev=False,
    )
    flags.add_argument("--version", action="version", version=f"selftrain {__version__}")
    flags.add_argument(
        "--predict",
        nargs="+",
        metavar="KEY=VALUE",
        help="whether self-training helps, and when to stop, at a setting such as spike=40 n=300 rho=2.2",
    )
    add = flags.add_argument_group("building").add_argument
    add("--configs", type=_path, metavar="FILE", help="the runs to compute (default: the project's own)")
    add("--out", type=_path, metavar="DIR", help="the dataset's folder (default: out)")
    add(
        "--only",
        action="append",
        metavar="GLOB",
        help="only the runs whose id matches, or if none does, whose experiment matches; may be repeated",
    )
    add("--jobs", type=int, metavar="N", help="worker processes (default: one a core)")
    add("--scheduler", metavar="ADDRESS", help="compute on this Dask cluster")
    add(
        "--cache-dir",
        type=_path,
        metavar="DIR",
        help="where finished runs are kept (default: your user cache)",
    )
    add("--no-cache", action="store_true", help="neither reuse nor keep finished runs")
    add = flags.add_argument_group("checking").add_argument
    add("--verify", metavar="DIR_OR_REPO", help="check a dataset's hashes, and recompute its runs")
    add("--logbook", type=_path, metavar="FILE", help="also compare the build with this CSV, by run id and t")
    add = flags.add_argument_group("publishing").add_argument
    add("--push", action="store_true", help="publish the build to the Hugging Face Hub")
    add("--repo-id", metavar="ID", help="the repo to publish to (default: the official one)")
    add("--private", action="store_true", help="create the repo as private")
    add("--create-pr", action="store_true", help="open a pull request")
    add("--tag", metavar="NAME", help="also give the commit this tag")
    add("--dry-run", action="store_true", help="show what would change, and write nothing to the Hub")
    add("--overwrite", action="store_true", help="make the repo match the build, even if work is lost")
    return flags


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # its encoding may lack the letters of a card or a path
            stream.reconfigure(errors="backslashreplace")
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"  # before NumPy loads: see one_blas_thread
    try:
        try:
            return _run(parser().parse_args(argv))
        finally:
            print(end="", flush=True)  # so that a closed pipe is found here, and not as Python exits
    except OSError as error:
        if not _is_closed_pipe(error):
            return _fail(f"{error}; check the path, its permissions and the free space", InputError.status)
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for stream in (sys.stdout, sys.stderr):
            os.dup2(nowhere, stream.fileno())
        return CLOSED_PIPE


def _is_closed_pipe(error: OSError) -> bool:
    """Whether the reader, such as `head`, has seen enough. Windows calls that an invalid argument."""
    as_on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or as_on_windows


def _run(args: argparse.Namespace) -> int:
    try:
        _check_flags(args)
        if args.predict:
            from selftrain.question import answer

            print(answer(args.predict))
            return 0
        from selftrain import commands

        (commands.build if args.verify is None else commands.verify)(args)
    except SelfTrainError as error:
        return _fail(str(error), error.status)
    except MemoryError:
        return _fail("out of memory; build fewer or smaller runs at a time", InputError.status)
    except KeyboardInterrupt:
        return _fail("interrupted; run the same command to resume", INTERRUPTED)
    return 0


def _path(text: str) -> Path:
    """A path with its ~ expanded, which a shell does not do in --out=~/x."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own method raises on an unknown user)


def _fail(message: str, status: int) -> int:
    print(f"error: {message}", file=sys.stderr)
    return status


def _check_flags(args: argparse.Namespace) -> None:
    def given(names: Sequence[str]) -> str:
        return ", ".join(
            f"--{name.replace('_', '-')}" for name in names if vars(args)[name] not in (None, False)
        )

    problems = [f"give {given([name])} a value" for name, value in vars(args).items() if value == ""]
    if not args.push and given(PUSH_FLAGS):
        problems.append(f"add --push, or drop {given(PUSH_FLAGS)}")
    narrowing = given(("only", "configs"))
    if args.push and args.repo_id is None and narrowing:
        problems.append(
            f"a build with {narrowing} is not the official dataset; "
            f"leave out {narrowing}, or say where to push it with --repo-id"
        )
    other_flags = [name for name in vars(args) if name != "predict"]
    if args.predict and given(other_flags):
        problems.append(f"--predict builds nothing; drop {given(other_flags)}")
    if args.verify is not None and given(BUILD_FLAGS):
        problems.append(f"--verify builds nothing; drop {given(BUILD_FLAGS)}")
    if args.jobs is not None and (args.jobs < 1 or args.scheduler):
        problems.append("make --jobs at least 1, and leave it out with --scheduler")
    if args.no_cache and args.cache_dir:
        problems.append("drop one of --no-cache and --cache-dir")
    if problems:
        raise InputError("; ".join(problems))
