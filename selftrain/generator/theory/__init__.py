"""Mean risk without simulation. docs/method.md derives the formulas."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from selftrain.configs.settings import Settings
from selftrain.configs.support import Support
from selftrain.generator.spectrum import Array, space_count
from selftrain.generator.theory import best_ridge, equivalent, exact, theorem
from selftrain.generator.theory.accuracy import LARGEST_ERROR
from selftrain.generator.theory.batch import Batch, Curves
from selftrain.generator.theory.best_ridge import TunedRidge
from selftrain.generator.theory.equivalent import Equivalent
from selftrain.progress import meter

__all__ = ["LARGEST_ERROR", "Curves", "Equivalent", "Theories", "TunedRidge", "of", "solve", "why_no_theory"]

# A batch has enough runs to pay for each call. Its arrays fit NumPy's buffer, past which sums are split.
LARGEST_BATCH, BATCH_FLOATS = 512, 2**13


class Theories(NamedTuple):
    """What each theory says of one run, or None where it declines."""

    exact: Curves | None = None
    equivalent: Equivalent | None = None
    closed_form: Curves | None = None
    tuned_ridge: TunedRidge | None = None

    def curves(self, source: str | None) -> Curves | None:
        """The curves of the theory of that name."""
        approximate = self.equivalent.curves if self.equivalent else None
        return {"exact": self.exact, "equivalent": approximate, "closed_form": self.closed_form}.get(
            source or ""
        )

    @property
    def best(self) -> str | None:
        """The name of the best theory at the run's own n, if one is good enough to be the answer.

        That takes round 1 as well as round 0, or it would say nothing of self-training.
        """
        if self.exact:
            return "exact"
        if self.equivalent and self.equivalent.error[:2].max() <= LARGEST_ERROR:
            return "equivalent"
        return None

    @property
    def best_curves(self) -> Curves:
        """The best theory's curves, for a run that has one. They end before a round that may be far off."""
        if self.exact:
            return self.exact
        assert self.equivalent and self.best
        (far_off,) = np.nonzero(self.equivalent.error > LARGEST_ERROR)
        curves = self.equivalent.curves
        return curves.up_to(int(far_off[0]) - 1) if len(far_off) else curves

    @property
    def last_round(self) -> int:
        """The last round of `best_curves`."""
        return len(self.best_curves.bias) - 1

    @property
    def floor(self) -> Array:
        """For each round of `best_curves`: no later round's risk is below this."""
        if self.exact:
            return self.exact.bias  # forgotten signal does not come back
        assert self.equivalent
        return self.equivalent.floor[: self.last_round + 1]

    def up_to(self, last_round: int) -> Theories:
        """The same theories, without the rounds after that one."""
        return Theories(
            exact=self.exact and self.exact.up_to(last_round),
            equivalent=self.equivalent and self.equivalent.up_to(last_round),
            closed_form=self.closed_form and self.closed_form.up_to(last_round),
            tuned_ridge=self.tuned_ridge,
        )

    @property
    def trusted_ridge(self) -> TunedRidge | None:
        """Tuned ridge, if the equivalent is good enough at that ridge."""
        return self.tuned_ridge if self.tuned_ridge and self.tuned_ridge.error <= LARGEST_ERROR else None


THEORIES: dict[str, tuple[Support, Callable[[Batch], Iterable[Any]]]] = {
    "exact": (exact.SUPPORT, exact.exact_mean),
    "equivalent": (equivalent.SUPPORT, equivalent.deterministic_equivalent),
    "closed_form": (theorem.SUPPORT, theorem.closed_form),
    "tuned_ridge": (best_ridge.SUPPORT, best_ridge.tuned_ridge),
}


def solve(configs: Sequence[Settings], wanted: Collection[str] = THEORIES) -> list[Theories]:
    """The `wanted` theories of each run. Runs that are alike are solved together."""
    alike = defaultdict(list)
    found = [Theories()] * len(configs)
    with meter("Working out the theory", 2 * len(configs)) as advance:
        for place, config in enumerate(configs):
            able = tuple(name for name in wanted if not THEORIES[name][0].refusal(config))
            alike[able, _shape(config)].append(place)
            advance(1)
        for (able, _), places in alike.items():
            size = max(1, min(LARGEST_BATCH, BATCH_FLOATS // space_count(configs[places[0]])))
            for start in range(0, len(places), size):
                chosen = places[start : start + size]
                batch = Batch([configs[place] for place in chosen])
                for place, *answers in zip(chosen, *(THEORIES[name][1](batch) for name in able), strict=True):
                    found[place] = Theories(**dict(zip(able, answers, strict=True)))
                advance(len(chosen))
    return found


def of(config: Settings) -> Theories:
    return solve([config])[0]


def _shape(config: Settings) -> Hashable:
    """All that the runs of a batch must share."""
    sizes = config.T, space_count(config), config.signal_length, config.spike_count
    tall = tuple(phase.rows > config.p for phase in config.phases)
    procedure = config.design, config.is_filtered, config.is_rescaled
    return sizes, tall, exact.spike_place(config), config.covariates, procedure


def why_no_theory(config: Settings, theories: Theories) -> str | None:
    """Why a run has no theory at its own n, if so. The equivalent covers all that the exact mean does."""
    if theories.best:
        return None
    if theories.equivalent:
        return (
            f"the deterministic equivalent may be over {LARGEST_ERROR:.0%} off, "
            "as a round fits few rows, or nearly as many rows as features"
        )
    return f"the deterministic equivalent declines, as {equivalent.SUPPORT.refusal(config)}"
