"""Which sections a build has, the verdicts on their claims, and the runs that are left."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from matplotlib.figure import Figure

from selftrain import project
from selftrain.configs import Config, Runs
from selftrain.errors import CheckError, InputError, listing
from selftrain.experiments import any_runs
from selftrain.experiments.averaged import Averaged
from selftrain.experiments.finite_n import FiniteN
from selftrain.experiments.igcv import IteratedGCV
from selftrain.experiments.other_procedures import OtherProcedures
from selftrain.experiments.other_rules import OtherRules
from selftrain.experiments.ridge import AgainstRidge
from selftrain.experiments.section import LACKING, Section
from selftrain.experiments.spikes import Spikes
from selftrain.experiments.u_shape import UShape
from selftrain.experiments.when_it_helps import WhenItHelps
from selftrain.tables.schema import CheckRow
from selftrain.tables.view import Run

SECTIONS: tuple[type[Section], ...] = (
    UShape,
    Spikes,
    Averaged,
    WhenItHelps,
    AgainstRidge,
    FiniteN,
    IteratedGCV,
    OtherRules,
    OtherProcedures,
)
# A run is the catalogue's in its setting if it differs in these alone.
SAMPLING = {"trials", "seed", "engine"}
MOST_FIGURES = 9  # the Hub lists a dataset with ten PNG files as one of images


class Report(NamedTuple):
    sections: dict[str, Section]
    others: dict[str | None, list[Run]]  # the runs that belong to no section, by experiment
    claims: list[CheckRow]

    def figures(self) -> dict[str, Callable[[Figure], None]]:
        """What draws each figure, by its file's name. Experiments past the limit get only their table."""
        plain = {f"runs_{i}": partial(any_runs.draw, runs) for i, runs in enumerate(self.others.values(), 1)}
        figures = {name: section.draw for name, section in self.sections.items()} | plain
        return dict(islice(figures.items(), MOST_FIGURES))


def filled_sections(runs: Runs) -> list[type[Section]]:
    """The sections for which a build has every run, at the catalogue's settings.

    It needs no results, so that a catalogue which has lost a run can be refused before any computing.
    """
    if not any(run_id in runs for kind in SECTIONS for run_id in kind.needs):
        return []
    for kind in SECTIONS:
        if lost := [run_id for run_id in kind.needs if run_id not in project.catalogue()]:
            raise InputError(
                f"the project's configs.json lacks runs that the report's section {kind.name} reads; "
                f"restore them, or take their ids out of {_file(kind)}:{listing(lost)}"
            )
    return [kind for kind in SECTIONS if all(_is_ours(run_id, runs, SAMPLING) for run_id in kind.needs)]


def report_on(runs: Sequence[Run]) -> Report:
    """The report on a build's runs.

    A false conclusion is a CheckError if the section's runs are exactly the catalogue's. If they have other
    trials, seeds or engines, the section is only left out.
    """
    by_id = {run.run_id: run for run in runs}
    configs = {run.run_id: run.config for run in runs}
    made, sections = dict[type[Section], Section](), dict[str, Section]()
    for kind in filled_sections(configs):
        made[kind], false = _concluded(kind, by_id)
        if not false:
            sections[kind.name] = made[kind]
        elif all(_is_ours(run_id, configs, free=set()) for run_id in kind.needs):
            raise CheckError(
                f"the results contradict the report's section {kind.name}:{listing(false)}\n{_remedy(kind)}"
            )

    claims = []
    for kind in SECTIONS:
        for statement, source, measure in kind.claims():
            measured = measure(made[kind]) if kind in made else LACKING
            claims.append(
                CheckRow(
                    kind="claim",
                    name=statement,
                    source=source,
                    verdict=measured.verdict,
                    detail=measured.text,
                )
            )

    covered: set[str] = set()
    for section in sections.values():
        covered.update(section.run_ids())
    others = defaultdict(list)
    for run in runs:
        if run.run_id not in covered:
            others[run.config.experiment].append(run)
    return Report(sections, dict(others), claims)


def _concluded(kind: type[Section], runs: Mapping[str, Run]) -> tuple[Section, list[str]]:
    """The section, and a line for each run on which one of its conclusions is false."""
    try:
        section = kind(runs)
        conclusions = section.conclusions()
    except (AssertionError, LookupError, TypeError, ValueError) as error:  # from a run of an unforeseen kind
        raise CheckError(
            f"the report's section {kind.name} cannot use its changed runs ({error!r}).\n{_remedy(kind)}"
        ) from error
    false = []
    for conclusion, findings in conclusions.items():
        if not findings:
            false.append(f'"{conclusion}" rests on no run')
        for run, holds, values in findings:
            if not holds:
                shown = ", ".join(f"{name} = {_value(value)}" for name, value in values.items())
                false.append(f'"{conclusion}" is false for run "{run.run_id}": {shown}')
    return section, false


def _value(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _remedy(kind: type[Section]) -> str:
    return (
        "Restore those runs in configs.json, and give your changed ones new ids. Or change the conclusions "
        f"in {_file(kind)}, and the words that rest on them in dataset_card/*.jinja."
    )


def _file(kind: type[Section]) -> str:
    return f"{kind.__module__.replace('.', '/')}.py"


def _is_ours(run_id: str, runs: Runs, free: set[str]) -> bool:
    """Whether the build has the catalogue's run of that id, but for the `free` fields."""
    theirs, ours = runs.get(run_id), project.catalogue()[run_id]
    if theirs is None or theirs is ours:
        return theirs is ours
    return all(getattr(theirs, name) == getattr(ours, name) for name in Config.model_fields.keys() - free)
