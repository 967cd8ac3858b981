"""Figures, findings and claims, from the published tables alone.

Each module here is one experiment, named as its figure is, and defines `EXPERIMENT`.
"""

import pkgutil
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib import style
from matplotlib.figure import Figure

from selftrain.experiments.kit import Experiment
from selftrain.experiments.kit.drawing import STYLE
from selftrain.experiments.kit.group import Group, NoRuns
from selftrain.tables.view import Run


class Section(NamedTuple):
    """An experiment with the runs that this build has for it."""

    name: str
    experiment: Experiment
    runs: Group

    def finding(self) -> str | None:
        with suppress(NoRuns):
            return self.experiment.finding(self.runs) if self.experiment.finding else None
        return None

    def claims(self) -> Iterator[dict[str, Any]]:
        """Rows of the checks table."""
        for statement, source, measure in self.experiment.claims:
            with suppress(NoRuns):
                measured = measure(self.runs)
                row = {"kind": "claim", "name": statement, "source": source, "t": None}
                yield row | {"detail": measured.text, "verdict": measured.verdict}

    def draw(self, path: Path) -> None:
        if self.experiment.figure:
            with style.context(["default", STYLE]), suppress(NoRuns):
                figure = Figure()
                self.experiment.figure(self.runs, figure)
                figure.savefig(path)


def sections(runs: list[Run]) -> list[Section]:
    names = (module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg)
    experiments = {name: import_module(f"{__name__}.{name}").EXPERIMENT for name in names}
    found, picked = [], set[str]()

    def left_over(runs: Group) -> Group:
        return runs.where(lambda run: run.run_id not in picked)

    for name, experiment in sorted(experiments.items(), key=lambda item: item[1].order):
        with suppress(NoRuns):
            found.append(Section(name, experiment, (experiment.select or left_over)(Group(runs))))
            picked.update(run.run_id for run in found[-1].runs)
    return found
