"""The algorithm as written, on explicit matrices."""

from selftrain.configs.engine_specs.spec import Cost, Engine, room_for_measures
from selftrain.configs.settings import Settings
from selftrain.configs.support import (
    ANY_COVARIANCE,
    ANY_COVARIANCE_FRESH,
    UNEQUAL_ROWS,
    ZERO_EIGENVALUES,
    Support,
)

FEATURES = {
    *ANY_COVARIANCE,
    *ANY_COVARIANCE_FRESH,
    ZERO_EIGENVALUES,
    "signal=power_law",
    "ridge",
    "ridge_fresh",
    "n_fresh",
    "pseudo_label_sigma",
    "keep_share",
    "momentum",
    "rescale",
    "design=reused",
    "design=labelled",
    "design=accumulate",
    "covariates=rademacher",
    "covariates=student_t",
    UNEQUAL_ROWS,
    "igcv",
    "leverage=expected",
    "rules=loo",
    "rules=holdout",
    "rules=pooled",
}

# A block draws about this many entries. The calls that a round makes count as a few thousand.
BLOCK_ENTRIES, CALL_ENTRIES = 2**23, 2**12


def _cost(config: Settings) -> Cost:
    drawn, fitted = config.phases[-1].drawn, config.fitted_rows(config.T)
    inner = min(fitted, config.p)
    if config.igcv and config.leverage == "exact":
        inner += 3 * min(config.n, config.p)
    seconds = 4e-5 + 1.1e-8 * drawn * config.p + 1.2e-11 * fitted * config.p * inner
    rules = _cost_of_rules(config)
    return Cost(seconds + rules.seconds, 64 * max(config.n, drawn, fitted) * config.p + rules.memory)


def _cost_of_rules(config: Settings) -> Cost:
    n, p, rounds = config.n, config.p, config.T + 1
    rows, rank = config.phases[-1].drawn, min(n, p)
    seconds, memory = 0.0, 0.0
    if "holdout" in config.rules:  # one more fit, and one more solve a round
        seconds += 3e-5 + 2e-11 * n * p * rank / rounds
    if "loo" in config.rules or "pooled" in config.rules:  # an n × p matrix is carried in float64
        seconds += 6e-5 + 1.3e-10 * n * p * min(rows, p)
        memory += 32 * n * (p + rounds)
    if "pooled" in config.rules:  # every batch is kept, and the pilot is fitted once
        pooled = n + config.T * rows
        seconds += (1e-3 + 1e-9 * rank**3 + 3e-11 * pooled * p * min(p, 8 * rank + 4 * rounds)) / rounds
        memory += kept_batches(config) + 24 * p * rounds + 64 * rank * p
    return Cost(seconds, memory)


def kept_batches(config: Settings) -> float:
    """The bytes that all the rounds' rows take, with their copies."""
    return 24 * config.p * (config.n + config.T * config.phases[-1].drawn)


def _limit(config: Settings) -> str | None:
    if "holdout" in config.rules and config.n < 2:
        return "a hold-out split needs at least 2 labelled rows"
    if config.leverage == "expected" and config.design != "fresh":
        return 'the expected leverage assumes fresh rows in every round, so use "leverage": "exact"'
    if config.leverage == "expected" and config.covariates == "multivariate_t":
        return 'the expected leverage assumes rows of about equal length, so use "leverage": "exact"'
    return None


def _block_size(config: Settings) -> float:
    entries = max(phase.drawn for phase in config.phases) * config.p + CALL_ENTRIES
    return min(BLOCK_ENTRIES / (entries * (config.T + 1)), room_for_measures(config, config.signal_length))


ENGINE = Engine("dense", Support(FEATURES, _limit), _cost, _block_size, forms_matrices=True)
