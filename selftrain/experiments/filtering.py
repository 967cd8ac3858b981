"""Fitting only the most confident pseudo-labels, against as many rows fitted and as many drawn."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

from selftrain.experiments.kit import drawing
from selftrain.experiments.kit.estimates import Estimate, best, least_risk, risk_at
from selftrain.experiments.kit.group import Group, Lacking
from selftrain.experiments.kit.parts import Experiment, Finding
from selftrain.experiments.kit.words import percent, rounded, shown
from selftrain.tables.view import Run

FAMILIES = 2
FREE = ("n_fresh", "keep_share")


def fitted(run: Run) -> int:
    return run.config.phase(1).rows


def drawn(run: Run) -> int:
    return run.config.phase(1).drawn


BUDGETS: dict[str, Callable[[Run], int]] = {"fitted": fitted, "drawn": drawn}


def _is_filtered(run: Run) -> bool:
    return run.config.keep_share < 1


def _contests(family: Group, budget: Callable[[Run], int]) -> list[tuple[Run, Run]]:
    """Each filtered run, with an unfiltered one that has as many rows."""
    plain = {budget(run): run for run in family if not _is_filtered(run)}
    return [(run, plain[budget(run)]) for run in family.where(_is_filtered) if budget(run) in plain]


def select(runs: Group) -> Group:
    runs = (
        runs.plain(*FREE)
        .with_risk()
        .only(lambda run: not np.isnan(run.curve.sim_se).any(), "no intervals")
        .alike(*FREE, families=FAMILIES)
    )
    if not _contests(runs.families(*FREE)[0], fitted):
        raise Lacking("no filtered run has an unfiltered one beside it that fits as many rows")
    return runs


def _forgotten(run: Run, t: int) -> Estimate:
    return Estimate(run.curve.sim_B[t], run.curve.interval_factor[t] * run.curve.sim_B_se[t])


def _direction(pairs: list[list[Estimate]], down: str, up: str) -> str:
    """Whether the first of each pair lies below or above the second."""
    below = [filtered.surely_below(plain) for filtered, plain in pairs]
    above = [plain.surely_below(filtered) for filtered, plain in pairs]
    if any(below) == any(above):
        return f"can {down} or {up}" if any(below) else "does not clearly change"
    verb, always = (down, all(below)) if any(below) else (up, all(above))
    return f"{verb}s" if always else f"can {verb}"


def on_forgetting(contests: list[tuple[Run, Run]]) -> str:
    """By the squared bias at the last round that both runs have."""
    pairs = [[_forgotten(run, min(each.config.T for each in both)) for run in both] for both in contests]
    return f"{_direction(pairs, 'slow', 'speed')} the forgetting"


def on_risk(contests: list[tuple[Run, Run]]) -> str:
    return (
        f"{_direction([list(map(least_risk, both)) for both in contests], 'lower', 'raise')} the least risk"
    )


def finding(runs: Group) -> Finding:
    families = runs.families(*FREE)
    names = Group(family[0] for family in families).names(*FREE)
    contests = _contests(families[0], fitted)
    filtered, plain = min(contests, key=lambda both: both[0].selection.best_risk)
    conclusion = f"Fitting only the most confident of more rows {on_forgetting(contests)}"
    cut = 1 - filtered.selection.best_risk / plain.selection.best_risk
    evidence = (
        f"Keeping the {percent(filtered.config.keep_share)} with the largest predictions "
        f"{'cuts' if cut > 0 else 'raises'} the least risk by {percent(abs(cut))} "
        f"({families[0].setting(*FREE)})."
    )
    same_rows = _contests(families[0], drawn)
    if same_rows and on_forgetting(same_rows) != on_forgetting(contests):
        evidence += f" With no extra rows, filtering {on_forgetting(same_rows)}."
    notes = " ".join(
        f"With {name}, for as many rows {word}, filtering {on_forgetting(found)} and {on_risk(found)}."
        for name, family in zip(names, families, strict=True)
        for word, budget in BUDGETS.items()
        if (found := _contests(family, budget))
    )
    table = [
        {
            "setting": name,
            "rows drawn": shown(drawn(run)),
            "fitted": shown(fitted(run)),
            "risk at round 0": str(risk_at(run, 0)),
            "best round": best(run),
            "risk there": str(least_risk(run)),
            "last squared bias": rounded(run.curve.sim_B[-1]),
        }
        for name, family in zip(names, families, strict=True)
        for run in sorted(family, key=lambda run: (fitted(run), drawn(run)))
    ]
    return Finding(conclusion, evidence, table, f"{notes} We have no theory for filtered runs.")


def figure(runs: Group, figure: Figure) -> None:
    families = runs.families(*FREE)
    names = Group(family[0] for family in families).names(*FREE)
    figure.suptitle(runs.setting(*FREE))
    axes = iter(drawing.rows_of_panels(figure, len(BUDGETS) * len(families), len(BUDGETS)))
    for name, family in zip(names, families, strict=True):
        for (word, budget), ax in zip(BUDGETS.items(), axes, strict=False):
            compared = dict.fromkeys(
                run for contest in _contests(family, budget) for run in reversed(contest)
            )
            for i, run in enumerate(compared):
                drawing.draw_risk(ax, i, run, f"{fitted(run):,} of {drawn(run):,}")
            ax.set_title(f"equal rows {word}" + (f": {name}" if len(families) > 1 else ""))
            if compared:
                drawing.log_axis(ax, "y")
                ax.legend(
                    title="rows kept",
                    fontsize=7.5,
                    title_fontsize=7.5,
                    loc="center left",
                    bbox_to_anchor=(1, 0.5),
                    handletextpad=0,
                )


EXPERIMENT = Experiment(labels=("filtering",), select=select, finding=finding, figure=figure, headline=True)
