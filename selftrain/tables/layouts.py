"""The published tables: which columns each has, and in what order."""

import pyarrow as pa

from selftrain.configs.settings import PUBLISHED_TRIALS, PUBLISHED_WITH_EXPECTED_LEVERAGE
from selftrain.tables import schema
from selftrain.tables.columns import Column, Layout, columns_of
from selftrain.tables.settings import SETTINGS

Tables = dict[str, pa.Table]

RUN_ID = SETTINGS["run_id"]
# The settings that are repeated beside results, so that most filters need no join.
CONTEXT = tuple(
    SETTINGS[name] for name in ("experiment", "n", "p", "rho", "sigma", "ridge", "spike", "alpha", "variant")
)
LEVERAGE = SETTINGS["leverage"]._replace(nullable=True)  # null where a run has no iGCV


def _layout(row: str, part: type, *context: Column, leading: tuple[str, ...] = ()) -> Layout:
    own = {column.name: column for column in columns_of(part)}
    first = [own.pop(name) for name in leading]
    return Layout(row, (RUN_ID, *first, *own.values(), *context))


# The leading columns are those of the earlier release's CSV files.
LAYOUTS = {
    "trajectories": _layout(
        "run and round",
        schema.Trajectory,
        *CONTEXT,
        leading=("t", "theory_R", "theory_B", "theory_V", "sim_risk", "sim_std", "sim_se", "sim_B", "sim_V"),
    ),
    "igcv": _layout("iGCV run and round", schema.Igcv, LEVERAGE, *CONTEXT),
    "selection": _layout(
        "run",
        schema.Selection,
        LEVERAGE,
        *CONTEXT,
        leading=(
            "t_star_theory",
            "t_star_true",
            "t_star_igcv",
            "at_horizon",
            "resolved",
            "best_risk",
            "best_risk_se",
            "gain",
        ),
    ),
    "stopping": _layout("iGCV run and stopping rule", schema.Stopping, LEVERAGE, *CONTEXT, leading=("rule",)),
    "runs": Layout("run", (*SETTINGS.values(), *columns_of(schema.RunFacts))),
    "trials": _layout(
        f"run, trial and round: all trials with exact iGCV, the first {PUBLISHED_WITH_EXPECTED_LEVERAGE} "
        f"with expected leverage, and the first {PUBLISHED_TRIALS} of other runs",
        schema.Trials,
    ),
    "directions": _layout(
        f"run with several spikes, spike with signal (the first {schema.MAX_DIRECTIONS}) and round",
        schema.Directions,
    ),
    "checks": Layout(
        "check or claim; a check over many rounds shows the one nearest to failing",
        columns_of(schema.CheckRow),
    ),
}

SPLITS = ("trajectories", "igcv", "selection")
