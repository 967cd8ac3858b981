"""Fresh Gaussian designs with any spectrum and ridge, at O(p) a round."""

import math
from typing import NamedTuple

from selftrain.configs.engine_specs.spec import (
    Cost,
    Engine,
    refuse_exact_igcv,
    room_for_measures,
    whole_batches,
)
from selftrain.configs.fields import PowerLaw, Spectrum
from selftrain.configs.settings import Phase, Settings
from selftrain.configs.support import ANY_COVARIANCE, ANY_COVARIANCE_FRESH, ZERO_EIGENVALUES, Support

FEATURES = {
    *ANY_COVARIANCE,
    *ANY_COVARIANCE_FRESH,
    ZERO_EIGENVALUES,
    "signal=power_law",
    "ridge",
    "ridge_fresh",
    "n_fresh",
    "pseudo_label_sigma",
    "momentum",
    "rescale",
    "igcv",
    "leverage=expected",
}

# A batch has enough trials to pay for each call, and few enough for their bases to stay in the cache.
LARGEST_BATCH, BATCH_FLOATS = 96, 2**21
BLOCK_COORDINATES = 2**18  # over a block's trials and rounds
WORKING_VECTORS = 16  # of length p, beside the bases

# Seconds for one step, which adds a direction and its partner to a basis.
BATCH_STEP, TRIAL_STEP = 5.5e-5, 2.9e-6  # the calls that a batch shares, and those of each trial
DRAWN, READ = 8e-9, 2.7e-10  # a coordinate of the partner, and one of each stored pair
WEIGHT_READS = 9  # how many such reads an entry of the basis's small matrix is worth
STREAM, ROUND_PASS = 1e-5, 2e-9  # seconds to start a round's stream, and to score a coordinate


def _limit(config: Settings) -> str | None:
    keeps_all = config.p < config.n and not config.ridge  # then P₀ = I, and both kinds of trace are the same
    if config.leverage == "expected" and config.spikes is not None and not keeps_all:
        return "over a unit bulk the expected leverage keeps round 0's own traces, which it cannot sample"
    return refuse_exact_igcv(config)


class _Round(NamedTuple):
    """The work of one trial in a round."""

    queries: float
    bases: int  # a ridge round has two, and so has one that is kept; a query takes a step in each
    size: float  # of each basis, at its largest


def _rounds(config: Settings) -> list[_Round]:
    """Round 0 and, if there is one, a later round."""
    rounds = []
    for t, phase in enumerate(config.phases):
        queries = _queries(phase, config.p)
        if config.keeps_labelled_rows and t == 0:
            rounds.append(_Round(queries, 2, 2 * queries + min(config.T, config.p)))
        else:
            rounds.append(_Round(queries, 2 if phase.ridge else 1, 2 * queries))
    return rounds


def _basis_floats(config: Settings, rounds: list[_Round]) -> float:
    """The vectors and weights of one trial's bases. Round 0's may be kept beside each later round's."""
    floats = [bases * size * (config.p + size) for _, bases, size in rounds]
    return sum(floats) if config.keeps_labelled_rows else max(floats)


def _batch_size(config: Settings, basis_floats: float) -> int:
    floats = basis_floats + WORKING_VECTORS * config.p + (config.T + 1) * config.signal_length
    return max(1, min(LARGEST_BATCH, int(BATCH_FLOATS / floats)))


def batch_size(config: Settings) -> int:
    """How many trials are sampled at once. It changes no more than their last digits."""
    return _batch_size(config, _basis_floats(config, _rounds(config)))


def _cost(config: Settings) -> Cost:
    p, rounds = config.p, _rounds(config)
    floats = _basis_floats(config, rounds)
    calls = TRIAL_STEP + BATCH_STEP / _batch_size(config, floats)

    def step(pairs: float) -> float:
        pairs = min(pairs, p)
        return calls + DRAWN * p + READ * pairs * (p + WEIGHT_READS * pairs)

    seconds = []
    for phase, (queries, bases, _) in zip(config.phases, rounds, strict=True):
        start = STREAM + DRAWN * p if queries or phase.noise else 0
        seconds.append(start + ROUND_PASS * p + bases * queries * step(queries))
    mean = (seconds[0] + config.T * seconds[-1]) / (config.T + 1)
    if config.keeps_labelled_rows:
        mean += step(rounds[0].size - min(config.T, p) / 2)
    return Cost(mean, 8 * (2 * floats + WORKING_VECTORS * p))  # a basis that grows is copied


def _queries(phase: Phase, p: int) -> float:
    """A count, which also sizes the batches: more on a steep spectrum, fewer with ridge or for p near n."""
    left_out = 1 - phase.rows / phase.rank(p)
    if left_out < 0 and not phase.ridge:
        return 0
    flat = 6 if phase.spikes is None else 1 + 6 * math.pow(len(phase.spikes), 0.25)
    return (flat + 14 * _slope(phase, p)) * (0.75 if phase.ridge else math.pow(2 * left_out, 0.35))


def _slope(phase: Phase, p: int) -> float:
    """How steeply the spectrum falls around the fit's rank, as a power law's α."""
    covariance, rank = phase.covariance, phase.rank(p)
    if isinstance(covariance, PowerLaw):
        return covariance.alpha
    listed = covariance.eigenvalues if isinstance(covariance, Spectrum) else phase.spikes or ()
    ordered, fitted = sorted(listed, reverse=True), min(phase.rows, rank)
    upper, lower = (ordered[i] if i < len(ordered) else 1 for i in (fitted // 2, min(2 * fitted, rank - 1)))
    return abs(math.log(upper / lower, 4))


def _block_size(config: Settings) -> float:
    by_work = BLOCK_COORDINATES / ((config.T + 1) * config.p)
    return whole_batches(min(by_work, room_for_measures(config, config.signal_length)), batch_size(config))


ENGINE = Engine("matrix_free", Support(FEATURES, _limit), _cost, _block_size)
