"""Mean risk without simulation. docs/method.md derives the formulas."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from selftrain.configs.settings import Settings
from selftrain.configs.support import Support
from selftrain.generator.spectrum import space_count
from selftrain.generator.theory import best_ridge, equivalent, exact, theorem
from selftrain.generator.theory.batch import Batch, Curves
from selftrain.generator.theory.best_ridge import TunedRidge
from selftrain.generator.theory.equivalent import Equivalent
from selftrain.progress import meter

__all__ = ["Curves", "Equivalent", "Theories", "TunedRidge", "of", "solve", "why_no_theory"]

# A batch has enough runs to pay for each call. Its arrays fit NumPy's buffer, past which sums are split.
LARGEST_BATCH, BATCH_FLOATS = 512, 2**13


class Theories(NamedTuple):
    """What each theory says of one run, or None where it declines."""

    exact: Curves | None = None
    equivalent: Equivalent | None = None
    closed_form: Curves | None = None
    tuned_ridge: TunedRidge | None = None

    def curves(self, source: str | None) -> Curves | None:
        """Those of the theory of that name."""
        approximate = self.equivalent.curves if self.equivalent else None
        return {"exact": self.exact, "equivalent": approximate, "closed_form": self.closed_form}.get(
            source or ""
        )

    @property
    def best(self) -> str | None:
        """The name of the best theory at the run's own n."""
        return "exact" if self.exact else "equivalent" if self.equivalent else None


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


def why_no_theory(config: Settings) -> str | None:
    """Why a run has no theory at its own n, if so. The equivalent covers all that the exact mean does."""
    reason = equivalent.SUPPORT.refusal(config)
    return reason and f"the deterministic equivalent declines, as {reason}"
