"""Mean risk without simulation. docs/method.md derives the formulas."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from selftrain.configs.settings import Settings
from selftrain.configs.support import Support
from selftrain.generator.spectrum import Array, space_count
from selftrain.generator.theory import best_ridge, equivalent, exact, theorem
from selftrain.generator.theory.batch import Batch, Curves
from selftrain.generator.theory.best_ridge import TunedRidge
from selftrain.generator.theory.equivalent import Equivalent
from selftrain.progress import meter

__all__ = ["LARGEST_ERROR", "Curves", "Equivalent", "Theories", "TunedRidge", "of", "solve", "why_no_theory"]

# A batch has enough runs to pay for each call. Its arrays fit NumPy's buffer, past which sums are split.
LARGEST_BATCH, BATCH_FLOATS = 512, 2**13
# Where the equivalent puts its own relative error above this, it is not given as the answer.
LARGEST_ERROR = 0.25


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
        """The name of the best theory at the run's own n, if one is good enough to be the answer."""
        if self.exact:
            return "exact"
        return "equivalent" if self.equivalent and self.equivalent.error <= LARGEST_ERROR else None

    @property
    def best_curves(self) -> Curves:
        """The curves of the best theory, for a run that has one."""
        curves = self.curves(self.best)
        assert curves
        return curves

    @property
    def least_bias(self) -> Array:
        """By round: no later round has a smaller squared bias, by the best theory."""
        return self.equivalent.least_bias if self.equivalent and not self.exact else self.best_curves.bias

    def up_to(self, last_round: int) -> "Theories":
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
    return sizes, tall, exact.spike_place(config), config.design, config.covariates, config.keep_share < 1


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
