"""All that a run's last digits depend on, besides its config."""

import platform
from functools import cache

from selftrain import project


@cache
def sampler_code() -> str:
    return project.source_digest("selftrain/configs/", "selftrain/generator/")


@cache
def environment() -> dict[str, str]:
    import numpy as np
    import scipy.linalg
    from threadpoolctl import threadpool_info

    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    kernels = {f"{pool['internal_api']} {pool['version']} {pool.get('architecture', '')}" for pool in pools}
    build = np.show_config(mode="dicts")
    return {
        "sampler_code": sampler_code(),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        "blas": ", ".join(sorted(kernels)) or build["Build Dependencies"]["blas"]["name"],
        "cpu": " ".join([platform.system(), platform.machine(), *build["SIMD Extensions"].get("found", [])]),
    }
