"""Numbers as the pages print them."""

from math import nan

import pytest

from selftrain.experiments.evidence import Estimate
from selftrain.experiments.words import count, percent, rounded, series, shown


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (shown(1e6), "1,000,000"),
        (shown(1.05), "1.05"),
        (rounded(340_271.9, 2), "340,000"),
        (rounded(0.09996, 2), "0.10"),
        (rounded(nan), "–"),
        (percent(0.9996), "over 99.9%"),
        (percent(0.003), "0.3%"),
        (percent(1), "100%"),
        (count(1, "run") + count(2000, "run"), "1 run2,000 runs"),
        (series([1.5, 2.0, 2.5]), "1.5, 2 and 2.5"),
        (str(Estimate(0.63124, 0.00052)), "0.6312 ± 0.0005"),
        (str(Estimate(6.31e-12, 5e-13)), "(6.3 ± 0.5)e−12"),
        (str(Estimate(0.63124)), "0.631"),
    ],
)
def test_a_number_is_printed_as_precisely_as_it_is_known(text, expected):
    assert text == expected


@pytest.mark.parametrize(
    ("text", "value"), [(rounded, 0.3125), (rounded, 1235), (percent, 0.125), (percent, 0.995), (percent, 1)]
)
def test_a_last_bit_changes_no_word(text, value):
    assert text(value * (1 - 1e-13)) == text(value) == text(value * (1 + 1e-13))


def test_one_estimate_is_surely_below_another_only_if_their_intervals_are_apart():
    low = Estimate(1, 0.1)
    others = Estimate(1.21, 0.1), Estimate(1.19, 0.1), Estimate(9), 1.11, 1.09
    assert [low.surely_below(other) for other in others] == [True, False, False, True, False]
