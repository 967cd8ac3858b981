"""Put every question to a build's runs. Whatever cannot be answered keeps its reason."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib import style
from matplotlib.figure import Figure

from selftrain.experiments import other_runs
from selftrain.experiments.kit.drawing import STYLE
from selftrain.experiments.kit.group import Group, Lacking
from selftrain.experiments.kit.parts import Claim, Experiment, Finding, Measured
from selftrain.experiments.kit.words import series
from selftrain.experiments.questions import QUESTIONS, load
from selftrain.progress import progress
from selftrain.tables.schema import CheckRow
from selftrain.tables.view import Run


class Section(NamedTuple):
    """An experiment with the runs that this build has for it."""

    question: str
    name: str
    experiment: Experiment
    runs: Group
    finding: Finding

    def draw(self, path: Path) -> None:
        assert self.experiment.figure is not None
        with style.context(["default", STYLE]):
            figure = Figure()
            self.experiment.figure(self.runs, figure)
            figure.savefig(path)


class Survey(NamedTuple):
    sections: list[Section]
    skipped: dict[str, str]  # the reason, by experiment
    claims: list[CheckRow]


def survey(runs: Sequence[Run]) -> Survey:
    found = Survey([], {}, [])
    listed = [(question, name) for question, names in QUESTIONS.items() for name in names]
    for question, name in progress(listed, "Drawing conclusions"):
        experiment = load(name)
        found.claims.extend(judge(claim, experiment, runs) for claim in experiment.claims)
        try:
            chosen = experiment.select(_labelled(runs, experiment))
            found.sections.append(Section(question, name, experiment, chosen, experiment.finding(chosen)))
        except Lacking as reason:
            found.skipped[name] = str(reason)
    used = {run for section in found.sections for run in section.runs}
    if rest := Group(run for run in runs if run not in used):
        experiment = other_runs.EXPERIMENT
        found.sections.append(
            Section(other_runs.QUESTION, "other_runs", experiment, rest, experiment.finding(rest))
        )
    return found


def judge(claim: Claim, experiment: Experiment, runs: Sequence[Run]) -> CheckRow:
    try:
        applicable = claim.applies(_labelled(runs, experiment))
        measured = claim.measure(applicable)
        if applicable.left_out:
            measured = measured._replace(text=f"{measured.text}. Not judged: {applicable.omissions()}")
    except Lacking as reason:
        measured = Measured(str(reason), [])
    return CheckRow(
        kind="claim",
        name=claim.statement,
        source=claim.source,
        verdict=measured.verdict,
        detail=measured.text,
    )


def _labelled(runs: Sequence[Run], experiment: Experiment) -> Group:
    if labelled := Group(run for run in runs if run.config.experiment in experiment.labels):
        return labelled
    labels = series(f"`{label}`" for label in experiment.labels).replace(" and ", " or ")
    raise Lacking(f"no run has the experiment {labels}")
