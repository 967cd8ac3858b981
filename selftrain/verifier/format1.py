"""Runs as dataset format 1 published them, so that such a dataset can be compared with recomputed ones.

In format 1, `theory_*` is the closed form where that applies, `exact_R` covers only isotropic and p < n runs,
and a standard error is withheld only where the variance is infinite. The samplers are the same.
"""

from dataclasses import replace
from math import nan

import numpy as np

from selftrain.configs import Config, Runs
from selftrain.generator.stopping.scores import best_round
from selftrain.generator.summary import Summary
from selftrain.tables import assembly
from selftrain.tables.layouts import Tables
from selftrain.tables.predicted import Prediction, predict
from selftrain.tables.schema import Floats, Selection

CONTEXT = "experiment n p rho sigma ridge spike alpha"
COLUMNS = {
    "trajectories": "run_id t theory_R theory_B theory_V sim_risk sim_std sim_se sim_B sim_V theory_source "
    "equivalent_R equivalent_B exact_R sim_B_se sim_V_se sim_residual sim_residual_se sim_move sim_move_se "
    + CONTEXT,
    "igcv": f"run_id t true_risk igcv igcv_excess true_risk_se igcv_se {CONTEXT}",
    "selection": "run_id t_star_theory t_star_true t_star_igcv at_horizon resolved best_risk best_risk_se "
    "gain share_exact share_exact_low share_exact_high share_within_1 share_within_1_low "
    f"share_within_1_high regret regret_se {CONTEXT}",
    "runs": "run_id covariance spikes eigenvalues signal T trials seed n_fresh pseudo_label_sigma design "
    f"covariates igcv engine null_risk kappa {CONTEXT}",
    "trials": "run_id trial t risk igcv",
    "directions": "run_id direction t eigenvalue equivalent_survival sim_survival sim_survival_se",
}
RESOLVED_BY = 2  # standard errors
WILD_GAP = 3  # noise fitted with no ridge and p this near n has an infinite variance


def assemble(runs: Runs, summaries: dict[str, Summary]) -> Tables:
    tables = assembly.assemble(runs, summaries, _parts)
    return {name: tables[name].select(columns.split()) for name, columns in COLUMNS.items() if name in tables}


def _parts(config: Config, summary: Summary) -> assembly.Parts:
    factor = _factor(config)
    for table, part in assembly.parts(config, summary, _prediction(config), factor):
        if config.igcv and isinstance(part, Selection):
            part = replace(part, regret_se=nan if np.isnan(factor).any() else summary.se("regret")[0])
        yield table, part


def _factor(config: Config) -> Floats:
    phases = map(config.phase, range(config.T + 1))
    wild = [
        not phase.ridge and phase.noise > 0 and abs(config.p - phase.rows) <= WILD_GAP for phase in phases
    ]
    return np.where(np.logical_or.accumulate(wild), nan, RESOLVED_BY)


def _prediction(config: Config) -> Prediction:
    by_round, choice, facts, survival = predict(config)
    absent = np.full(config.T + 1, nan)
    isotropic = config.spikes is not None and set(config.spikes) <= {1}
    tall = all(phase.rows >= config.p for phase in config.phases)
    if config.design != "fresh" or not (isotropic or tall):
        by_round = replace(by_round, exact_R=absent)
    if config.design == "reused" and (config.ridge or config.pseudo_label_sigma):
        by_round = replace(by_round, equivalent_R=absent, equivalent_B=absent)
        facts, survival = replace(facts, kappa=nan), np.full_like(survival, nan)

    if choice.t_star_closed_form is not None:
        source, risk, bias = "closed_form", by_round.closed_form_R, by_round.closed_form_B
        variance = by_round.closed_form_V
    else:
        source, risk, bias = "equivalent", by_round.equivalent_R, by_round.equivalent_B
        variance = risk - bias
    known = not np.isnan(risk).any()
    by_round = replace(
        by_round, theory_R=risk, theory_B=bias, theory_V=variance, theory_source=source if known else None
    )
    choice = replace(choice, t_star_theory=int(best_round(risk)) if known else None)
    return Prediction(by_round, choice, facts, survival)
