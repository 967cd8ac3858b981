"""What the command line does. Each step imports its stage, so that bad input is reported before any loads."""

import os
import tempfile
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from selftrain import project
from selftrain.configs import expanded, read_runs, select
from selftrain.errors import InputError, SelfTrainError
from selftrain.manifest import files_in

if TYPE_CHECKING:
    from selftrain.runner.workers import Workers
    from selftrain.tables.layouts import Tables


def build(args: Namespace) -> None:
    runs = select(read_runs(args.configs) if args.configs else project.catalogue(), args.only)

    from platformdirs import user_cache_path

    from selftrain.build import build
    from selftrain.compare import Comparison
    from selftrain.packager.folder import Output

    output = Output(args.out or Path("out"))
    cache_dir = None if args.no_cache else args.cache_dir or user_cache_path("selftrain")
    if cache_dir and Path(os.path.realpath(cache_dir)).is_relative_to(output.path):
        raise InputError(
            f"the cache {cache_dir} is inside --out, which a build replaces; choose another --cache-dir"
        )
    comparison = Comparison(args.logbook, runs) if args.logbook else None
    whole = args.configs is None and args.only is None
    repo_id = project.OFFICIAL_REPO if whole and args.repo_id is None else args.repo_id
    if args.push:
        from selftrain import publisher

        target = publisher.Target(
            repo_id, args.private, args.create_pr, args.dry_run, args.overwrite, args.tag, bool(args.only)
        )
        publisher.preflight(target, expanded(runs))
    with output.claimed():
        with _workers(args) as workers:
            tables, manifest = build(runs, output, workers, cache_dir, repo_id)
        count = "1 run" if len(runs) == 1 else f"{len(runs):,} runs"
        print(f"Built {manifest.release} in {output.path}, with {count}.")
        _print_verdicts(tables)
        if comparison:
            print(comparison.report(tables))
        if args.push:
            publisher.publish(output.path, target)


def _print_verdicts(tables: Tables) -> None:
    by_kind = defaultdict[str, Counter[str]](Counter)
    for row in tables["checks"].select(["kind", "verdict"]).to_pylist():
        by_kind[row["kind"]][row["verdict"]] += 1
    for kind, verdicts in by_kind.items():
        print(f"  {kind}s: {', '.join(f'{count:,} {verdict}' for verdict, count in verdicts.items())}")


def verify(args: Namespace) -> None:
    from selftrain.verifier import verify

    with tempfile.TemporaryDirectory() as scratch, _workers(args) as workers:
        folder = Path(os.path.expanduser(args.verify))  # noqa: PTH111 (Path's method raises on ~nobody)
        if folder.is_dir():
            present = list(files_in(folder))
        else:
            from selftrain.publisher import download

            folder = Path(scratch)
            try:
                present = download(args.verify, folder)
            except SelfTrainError as error:
                raise type(error)(f"{args.verify} is no folder, and as a repo: {error}") from None
        print(verify(folder, present, args.only, workers))


@contextmanager
def _workers(args: Namespace) -> Iterator[Workers]:
    if args.scheduler:
        from selftrain.runner.cluster import Cluster

        with closing(Cluster(args.scheduler)) as cluster:
            yield cluster
    else:
        from selftrain.runner.workers import Workers

        yield Workers(args.jobs)
