"""The algorithm as written, on explicit matrices."""

from typing import TYPE_CHECKING

from selftrain.configs.engines.declaration import Cost, Engine
from selftrain.configs.support import ANY_COVARIANCE, ANY_COVARIANCE_FRESH, ZERO_EIGENVALUES, Support

if TYPE_CHECKING:
    from selftrain.configs.model import Config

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
    "design=reused",
    "design=labelled",
    "design=accumulate",
    "covariates=rademacher",
    "covariates=student_t",
    "igcv",
}


def _cost(config: "Config") -> Cost:
    drawn, fitted = config.stages[-1].drawn, config.fitted_rows(config.T)
    inner = min(fitted, config.p)
    if config.igcv:
        inner += 3 * min(config.n, config.p)
    seconds = 4e-5 + 1.1e-8 * drawn * config.p + 1.2e-11 * fitted * config.p * inner
    return Cost(seconds, 64 * max(config.n, drawn, fitted) * config.p)


ENGINE = Engine("dense", Support(FEATURES), _cost, forms_matrices=True)
