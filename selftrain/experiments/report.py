"""Which sections a build has, the verdicts on their claims, and the runs that are left."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from selftrain import project
from selftrain.configs import Config, Runs
from selftrain.errors import CheckError, listing
from selftrain.experiments import any_runs
from selftrain.experiments.finite_n import FiniteN
from selftrain.experiments.igcv import IteratedGCV
from selftrain.experiments.other_procedures import OtherProcedures
from selftrain.experiments.other_rules import OtherRules
from selftrain.experiments.power_laws import PowerLaws
from selftrain.experiments.ridge import AgainstRidge
from selftrain.experiments.section import Group, Measured, Section
from selftrain.experiments.spikes import Spikes
from selftrain.experiments.u_shape import UShape
from selftrain.experiments.when_it_helps import WhenItHelps
from selftrain.tables.schema import CheckRow
from selftrain.tables.view import Run

SECTIONS: tuple[type[Section], ...] = (
    *(UShape, Spikes, WhenItHelps, AgainstRidge, FiniteN),
    *(PowerLaws, IteratedGCV, OtherRules, OtherProcedures),
)
# A run is the catalogue's in its setting if it differs in these alone.
SAMPLING = {"trials", "seed", "engine"}
LACKING = Measured("This build lacks the runs.", [])


class Report(NamedTuple):
    sections: dict[str, Section]
    others: dict[str | None, Group]  # the runs that no section shows, by experiment
    claims: list[CheckRow]

    def figures(self) -> dict[str, Callable[[Figure], None]]:
        """What draws each, by its file's name."""
        plain = {f"runs_{i}": partial(any_runs.draw, runs) for i, runs in enumerate(self.others.values(), 1)}
        return {**{name: section.draw for name, section in self.sections.items()}, **plain}


def report_on(runs: Sequence[Run]) -> Report:
    """A false conclusion is a CheckError on the catalogue's very runs. On others, its section goes."""
    by_id, by_label = {run.run_id: run for run in runs}, defaultdict[str | None, Runs](dict)
    if {run.config.experiment for run in runs} & {label for kind in SECTIONS for label in kind.labels}:
        for run_id, config in project.catalogue().items():
            by_label[config.experiment][run_id] = config

    sections, claims = dict[str, Section](), []
    for kind in SECTIONS:
        wanted = {run_id: config for label in kind.labels for run_id, config in by_label[label].items()}
        section = None
        if wanted and all(
            i in by_id and _differences(by_id[i].config, wanted[i]) <= SAMPLING for i in wanted
        ):
            section, false = _concluded(kind, Group(by_id[run_id] for run_id in wanted))
            if not false:
                sections[kind.name] = section
            elif not any(_differences(by_id[run_id].config, config) for run_id, config in wanted.items()):
                raise CheckError(
                    f"the tables do not bear out the report's section {kind.name}:{listing(false)}"
                )
        for statement, source, measure in kind.claims():
            measured = measure(section) if section else LACKING
            claims.append(
                CheckRow(
                    kind="claim",
                    name=statement,
                    source=source,
                    verdict=measured.verdict,
                    detail=measured.text,
                )
            )
    shown = {run for section in sections.values() for run in section.runs}
    return Report(sections, Group(run for run in runs if run not in shown).by("experiment"), claims)


def _concluded(kind: type[Section], runs: Group) -> tuple[Section, list[str]]:
    """The section, and its conclusions that are false."""
    try:
        section = kind(runs)
        return section, [conclusion for conclusion, holds in section.conclusions().items() if not holds]
    except LookupError as error:
        raise CheckError(
            f"the project's configs.json no longer suits the report's section {kind.name} ({error}); "
            "put your own runs in another file, and pass it with --configs"
        ) from None


def _differences(one: Config, other: Config) -> set[str]:
    return (
        set()
        if one is other
        else {name for name in Config.model_fields if getattr(one, name) != getattr(other, name)}
    )
