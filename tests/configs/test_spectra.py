"""A spectrum as people really get it is read as they meant it, or refused with the cause."""

import numpy as np
import pytest
from scipy import linalg

import selftrain
from selftrain import InputError
from selftrain.configs import filled_in, parse_config
from tests.support.cases import power_law


def listed(eigenvalues, rank=None, **fields):
    covariance = {"kind": "spectrum", "eigenvalues": eigenvalues, "rank": rank}
    return {"covariance": covariance, "signal": [1], "n": 60, "T": 0, "trials": 1, "seed": 0} | fields


def read(eigenvalues, **fields):
    return parse_config(listed(eigenvalues, ridge=1, **fields), "theory").covariance.eigenvalues


def falling(X):
    return linalg.eigvalsh(X.T @ X / len(X))[::-1]


WAYS = {
    "eigvalsh": falling,
    "clipped": lambda X: falling(X).clip(0),
    "absolute": lambda X: np.abs(falling(X)),
    "floored": lambda X: np.maximum(falling(X), 1e-12),
    "jittered": lambda X: np.abs(falling(X) + 1e-10),
    "rounded": lambda X: falling(X).round(7).clip(0),
    "SVD of the covariance": lambda X: linalg.svdvals(X.T @ X / len(X)),
    "SVD of the rows": lambda X: np.pad(linalg.svdvals(X) ** 2 / len(X), (0, X.shape[1] - len(X))),
}


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("way", WAYS)
def test_rounded_zeros_give_the_true_zero_risk_or_an_error_whose_mend_does(way, dtype, scale):
    """With more rows than its 29 directions, the mean risk is 29/(60 − 29 − 1)."""
    for seed in range(5):
        X = np.random.default_rng(seed).standard_normal((30, 100)) / np.arange(1, 101) ** (seed / 4)
        values = WAYS[way]((X - X.mean(axis=0)).astype(dtype)) * scale**2
        try:
            risk = selftrain.predict_risk(listed(values)).theory_R
        except InputError as error:
            assert dtype == np.float32 or way in ("floored", "jittered")
            assert 'as rounded zeros do; add "rank": 29 if' in str(error)
            risk = selftrain.predict_risk(listed(values, rank=29)).theory_R
        assert risk == pytest.approx([29 / 30])


@pytest.mark.parametrize(
    "values",
    [
        np.arange(1.0, 101) ** -8,
        np.arange(1.0, 11) ** -17,
        10.0 ** -np.arange(0, 18, 3),
        np.exp(-np.arange(40.0)),
        np.exp(-(np.arange(60.0) ** 2) / 100),
        np.arange(1, 1001, dtype=np.float32) ** -4,
        np.r_[np.arange(1.0, 101) ** -8, np.zeros(20)],
        np.r_[1e12, np.ones(50)],
        np.r_[[1e5] * 3, np.linspace(2, 0.5, 20)],
    ],
    ids=range(9),
)
def test_a_steep_spectrum_with_no_gap_and_a_spike_over_ones_keep_their_meaning(values):
    assert read(values) == tuple(values)


def test_a_real_gap_is_kept_once_the_rank_says_so():
    values = [1e8, 3, 2, 1]
    with pytest.raises(InputError, match='"rank": 1 if the rest are 0, or "rank": 4 if they are real'):
        read(values)
    assert (read(values, rank=4), read(values, rank=1)) == ((1e8, 3, 2, 1), (1e8, 0, 0, 0))


@pytest.mark.parametrize(("rank", "reason"), [(5, "fewer than 5"), (4, "fewer than 4"), (2, "two equal")])
def test_a_rank_that_the_spectrum_cannot_have(rank, reason):
    with pytest.raises(InputError, match=reason):
        read([3, 1, 1, 0], rank=rank)


def test_a_spectrum_that_was_read_is_read_the_same_again():
    run = parse_config(listed([3, 2, 1e-16, -1e-16], ridge=1))
    assert (run.p, run.covariance.eigenvalues) == (4, (3, 2, 0, 0))
    assert parse_config(filled_in(run)) == run


RISING = np.linspace(0.01, 9, 80)


@pytest.mark.parametrize(
    "fields",
    [
        listed(RISING),
        listed(RISING, signal=power_law()),
        listed(np.r_[1e-16, -1e-16, 3e-16, RISING]),
        listed(RISING[::-1], covariance_fresh=listed(RISING)["covariance"], T=1),
        listed([1, 0.99, *[1] * 77, 25]),
        listed(np.r_[RISING, 0.001]),
        listed(np.random.default_rng(0).permutation(RISING)),
        listed(np.r_[5, RISING], signal=power_law()),
    ],
    ids=range(8),
)
def test_a_short_signal_that_would_miss_the_strongest_directions_is_refused(fields):
    with pytest.raises(InputError, match=r"do not start with the strongest.*\[::-1\]"):
        selftrain.predict_risk(fields)


def test_a_spectrum_that_starts_with_its_strongest_may_be_in_any_order():
    run = parse_config(listed([3, 0, 0.5, 1] * 10, signal=[1, 1, 1]))
    assert run.covariance.eigenvalues[:4] == (3, 0, 0.5, 1)


def test_a_rising_spectrum_under_a_whole_signal_is_the_falling_one_reversed():
    signal = np.r_[1, np.zeros(79)]
    rising, reversed_ = listed(RISING, signal=signal[::-1], T=3, n=40), listed(RISING[::-1], T=3, n=40)
    assert selftrain.predict_risk(rising).theory_R == pytest.approx(
        selftrain.predict_risk(reversed_).theory_R
    )


@pytest.mark.parametrize(
    "way", ["eigvalsh", "clipped", "absolute", "SVD of the covariance", "SVD of the rows"]
)
@pytest.mark.parametrize(("dtype", "decay"), [(np.float32, 1.5), (np.float32, 2.5), (np.float64, 5)])
def test_real_values_that_run_into_the_rounded_zeros_are_never_misread(way, dtype, decay):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        rotation, _ = np.linalg.qr(rng.standard_normal((100, 100)))
        X = rng.standard_normal((50, 100)) / np.arange(1, 101) ** decay @ rotation
        try:
            rank = np.count_nonzero(read(WAYS[way](X.astype(dtype))))
        except InputError as error:
            assert 'as rounded zeros do; add "rank"' in str(error)
        else:
            assert rank == 50
