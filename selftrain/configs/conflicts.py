"""Values that are each valid but make no sense together. Each function raises ValueError with the mend."""

import math
from fractions import Fraction

from selftrain.configs.fields import MAX_DECADES, Covariance, Spectrum, Spiked
from selftrain.configs.settings import MAX_FEATURES, Settings


def features_from(n: int, rho: float, p: int | None) -> int:
    """ρn to the nearest integer, halves up, which must be `p` if that is given too."""
    if p and rho == p / n:
        return p
    implied = math.floor(Fraction(repr(rho)) * n + Fraction(1, 2))  # as typed: 1.005 × 100 is 100.5
    if not 1 <= implied <= MAX_FEATURES:
        raise ValueError(f"rho {rho} and n {n} must give a p from 1 to {MAX_FEATURES:.0e}; change rho")
    if p not in (None, implied):
        raise ValueError(f"rho {rho} and p {p} disagree for n {n}; drop one, or set p to {implied}")
    return implied


def require_p_eigenvalues(covariance: Covariance, p: int) -> None:
    if isinstance(covariance, Spiked) and len(covariance.spikes) > p:
        raise ValueError(f"{len(covariance.spikes)} spikes do not fit in p {p}; drop some, or raise p")
    if isinstance(covariance, Spectrum) and len(covariance.eigenvalues) != p:
        raise ValueError(f"{len(covariance.eigenvalues)} eigenvalues for p {p}; give exactly p")
    smallest, largest = covariance.log10_range(p)
    if smallest < max(largest, 0) - MAX_DECADES:
        raise ValueError(
            f"eigenvalues from 10^{smallest:.3g} to 10^{largest:.3g} are past the limit; "
            f"keep the smallest within 10^{MAX_DECADES} of the largest, and of 1"
        )


def require_rows_to_act_on(config: Settings) -> None:
    about_new_rows = {
        "n_fresh": config.n_fresh != config.n,
        "covariance_fresh": config.stage(1).covariance != config.covariance,
        "keep_share": config.keep_share != 1,
    }
    if config.design == "labelled" and (given := [name for name, is_set in about_new_rows.items() if is_set]):
        raise ValueError(f'"labelled" draws no new rows, so {" and ".join(given)} cannot act; drop either')


def require_finite_risk(config: Settings) -> None:
    """A ridgeless fit to about as many rows as directions is unstable, and magnifies noise without bound."""
    accumulates = config.design == "accumulate"
    for t in range(config.T + 1 if accumulates else len(config.stages)):
        stage, rows = config.stage(t), config.fitted_rows(t)
        noisy, name = bool(stage.noise), "n_fresh" if t else "n"
        if t and accumulates:
            if not stage.noise and not config.ridge:
                return  # round 0's fit already suits every later row
            noisy, name = True, "accumulated rows"
        rank = stage.rank(config.p)
        if not stage.ridge and abs(rank - rows) <= (1 if noisy else 0):
            size = "p" if rank == config.p else "rank"
            outcome = "an infinite mean risk" if noisy else "no stable fit"
            field = "ridge_fresh" if t and config.ridge_fresh is not None else "ridge"
            raise ValueError(
                f"a ridgeless run with {size} {rank} and {name} {rows} has {outcome}; "
                f"set {field} above 0, or keep {size} at least 2 away from {name}"
            )


def require_independent_rows(config: Settings) -> None:
    """iGCV and leave-one-out hold out a labelled row from round 0 alone, so no later round may know it."""
    if config.design in ("labelled", "accumulate"):
        cause = f'the design "{config.design}" fits them again'
    elif config.keep_share != 1:
        cause = "keep_share picks rows by a model of them"
    else:
        return
    raise ValueError(
        f"it needs later rows that are independent of the labelled ones, but {cause}; drop one of the two"
    )
