"""All that a run's last digits depend on, besides its config."""

import platform
from functools import cache

from selftrain import project
from selftrain.manifest import digest
from selftrain.runner.logic import logic

SAMPLER = ("selftrain/configs/", "selftrain/generator/")


@cache
def sampler_code() -> str:
    """A digest of the sampler's logic. Comments, docstrings and messages do not count."""
    files = {name: path for name, path in project.source_files().items() if name.startswith(SAMPLER)}
    return digest({name: logic(path.read_text("utf-8")) for name, path in files.items()})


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
