"""Every published column's name, type and meaning. The Parquet schemas and the card both come from here."""

from typing import NamedTuple

import pyarrow as pa

from selftrain.configs.settings import PUBLISHED_TRIALS as KEPT_TRIALS

MAX_DIRECTIONS = 10
TEXT, INT, FLOAT, BOOL, FLOATS = pa.string(), pa.int64(), pa.float64(), pa.bool_(), pa.list_(pa.float64())

Tables = dict[str, pa.Table]


class Column(NamedTuple):
    name: str
    type: pa.DataType
    meaning: str
    nullable: bool = False


class Layout(NamedTuple):
    row: str  # what one row stands for
    columns: tuple[Column, ...]

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, column.type) for column in self.columns])


def _optional(name: str, type: pa.DataType, meaning: str) -> Column:
    return Column(name, type, meaning, nullable=True)


def _estimate(name: str, meaning: str, error: str = "its standard error") -> tuple[Column, Column]:
    return _optional(name, FLOAT, meaning), _optional(f"{name}_se", FLOAT, error)


def _share(name: str, meaning: str) -> tuple[Column, ...]:
    ends = {"": meaning, "_low": "its 95% Clopper–Pearson interval, from", "_high": "and to"}
    return tuple(_optional(name + suffix, FLOAT, words) for suffix, words in ends.items())


RUN_ID = Column("run_id", TEXT, "the run's key in `configs.json`")
ROUND = Column("t", INT, "the round; 0 is the fit to the real labels")
CONTEXT = (
    _optional("experiment", TEXT, "the group that a figure draws on"),
    Column("n", INT, "labelled rows"),
    Column("p", INT, "features"),
    Column("rho", FLOAT, "ρ = p/n"),
    Column("sigma", FLOAT, "σ, the label noise at round 0"),
    Column("ridge", FLOAT, "λ; 0 is the minimum-norm fit"),
    _optional("spike", FLOAT, "the largest spike"),
    _optional("alpha", FLOAT, "the power law's exponent"),
)

LAYOUTS = {
    "trajectories": Layout(
        "run and round",
        (
            RUN_ID,
            ROUND,
            _optional(
                "theory_R", FLOAT, "risk by `theory_source`; the closed form can be far below a finite-n risk"
            ),
            _optional("theory_B", FLOAT, "its squared bias: forgotten signal"),
            _optional("theory_V", FLOAT, "its variance: remaining noise"),
            Column("sim_risk", FLOAT, "mean simulated risk"),
            _optional("sim_std", FLOAT, "standard deviation of the risk over trials"),
            _optional("sim_se", FLOAT, "standard error of `sim_risk`"),
            _optional("sim_B", FLOAT, "unbiased estimate of the squared bias; it can dip below 0"),
            _optional("sim_V", FLOAT, "`sim_risk` − `sim_B`"),
            _optional("theory_source", TEXT, "`closed_form` where that applies, else `equivalent`"),
            _optional(
                "equivalent_R",
                FLOAT,
                "risk by the deterministic equivalent at this n and p: the closer theory",
            ),
            _optional("equivalent_B", FLOAT, "its squared bias"),
            _optional("exact_R", FLOAT, "exact mean risk at this n, known for isotropic and p < n runs"),
            _optional("sim_B_se", FLOAT, "upper estimate of the standard error of `sim_B`"),
            _optional("sim_V_se", FLOAT, "the same for `sim_V`"),
            *_estimate("sim_residual", "dense runs: mean RMS residual on the round's own rows and labels"),
            *_estimate("sim_move", "dense runs, t ≥ 1: mean squared student–teacher gap on new rows"),
            *CONTEXT,
        ),
    ),
    "igcv": Layout(
        "iGCV run and round",
        (
            RUN_ID,
            ROUND,
            Column("true_risk", FLOAT, "mean simulated risk"),
            Column("igcv", FLOAT, "mean iGCV, which estimates risk + σ²"),
            Column("igcv_excess", FLOAT, "`igcv` − σ²"),
            _optional("true_risk_se", FLOAT, "standard error of `true_risk`"),
            _optional("igcv_se", FLOAT, "standard error of `igcv` and `igcv_excess`"),
            *CONTEXT,
        ),
    ),
    "selection": Layout(
        "run",
        (
            RUN_ID,
            _optional(
                "t_star_theory", INT, "best round of `theory_R`: the earliest within 1e-9 of the minimum"
            ),
            Column("t_star_true", INT, "best round of `sim_risk`"),
            _optional("t_star_igcv", INT, "best round of mean iGCV"),
            Column("at_horizon", BOOL, "`t_star_true` is only the last round simulated"),
            Column("resolved", BOOL, "every other round is worse by over two paired standard errors"),
            *_estimate("best_risk", "`sim_risk` at `t_star_true`"),
            _optional("gain", FLOAT, "the share of round 0's risk that is gone by `t_star_true`"),
            *_share("share_exact", "share of trials in which iGCV picks that trial's own best round"),
            *_share("share_within_1", "share in which it is at most one round off"),
            *_estimate("regret", "mean risk at iGCV's round less that at the trial's own best"),
            *CONTEXT,
        ),
    ),
    "runs": Layout(
        "run",
        (
            RUN_ID,
            Column("covariance", TEXT, "`isotropic`, `spiked`, `power_law` or `spectrum`"),
            _optional("spikes", FLOATS, "eigenvalues over a bulk of ones"),
            _optional("eigenvalues", FLOATS, "all p of a `spectrum`"),
            Column("signal", FLOATS, "β's leading coordinates; the rest are 0"),
            Column("T", INT, "the last round"),
            Column("trials", INT, "independent repetitions"),
            Column("seed", INT, "with the config, it fixes every draw"),
            Column("n_fresh", INT, "rows in rounds t ≥ 1"),
            Column("pseudo_label_sigma", FLOAT, "label noise in rounds t ≥ 1"),
            Column("design", TEXT, "`fresh`, or `reused`: round 1's rows serve all later rounds"),
            Column("covariates", TEXT, "`gaussian`, `rademacher` or `student_t` (10 degrees of freedom)"),
            Column("igcv", BOOL, "whether iGCV was computed"),
            Column("engine", TEXT, "the exact sampler used: `dense`, `spiked` or `matrix_free`"),
            Column("null_risk", FLOAT, "βᵀΣβ, the risk of predicting zero"),
            _optional("kappa", FLOAT, "κ, the effective regularisation at round 0"),
            *CONTEXT,
        ),
    ),
    "trials": Layout(
        f"run, trial and round: all trials of iGCV runs, the first {KEPT_TRIALS} of others",
        (
            RUN_ID,
            Column("trial", INT, "counted from 0"),
            ROUND,
            Column("risk", FLOAT, "this trial's exact risk"),
            _optional("igcv", FLOAT, "this trial's iGCV"),
        ),
    ),
    "directions": Layout(
        f"run with several spikes, spike with signal (the first {MAX_DIRECTIONS}) and round",
        (
            RUN_ID,
            Column("direction", INT, "the spike's index"),
            ROUND,
            Column("eigenvalue", FLOAT, "its strength"),
            _optional("equivalent_survival", FLOAT, "E β̂_j / β_j by the deterministic equivalent"),
            *_estimate("sim_survival", "the same, simulated"),
        ),
    ),
    "checks": Layout(
        "check or claim; a check over many rounds shows the one nearest to failing",
        (
            Column("kind", TEXT, "`check` (blocks a release) or `claim` (never does)"),
            Column("name", TEXT, "what is checked or claimed"),
            _optional("run_id", TEXT, "the run concerned"),
            _optional("t", INT, "the round concerned"),
            _optional("expected", FLOAT, "the value to meet"),
            _optional("observed", FLOAT, "ours"),
            _optional("tolerance", FLOAT, "the largest gap that counts as agreement"),
            Column("verdict", TEXT, "`passed`, `not applicable`, or a verdict of the ledger"),
            Column("source", TEXT, "where the expectation comes from"),
            _optional("detail", TEXT, "what was measured, or why the check does not apply"),
        ),
    ),
}

SPLITS = ("trajectories", "igcv", "selection")
