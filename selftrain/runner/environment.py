"""The code, libraries and processor that a run's last digits depend on. The cache is keyed by them."""

import ast
import platform
from functools import cache
from pathlib import Path

from selftrain import project
from selftrain.manifest import digest

SAMPLER = ("selftrain/configs/", "selftrain/generator/")
THEORY = "selftrain/generator/theory/"  # no sampler imports it, and nothing that it computes is cached


def sampler_files() -> dict[str, Path]:
    """The files whose logic decides the simulated numbers."""
    files = project.source_files().items()
    return {name: path for name, path in files if name.startswith(SAMPLER) and not name.startswith(THEORY)}


@cache
def sampler_code() -> str:
    """A digest of the sampler's logic. Comments and docstrings do not count."""
    return digest({name: without_prose(path.read_text("utf-8")) for name, path in sampler_files().items()})


@cache
def environment() -> dict[str, str]:
    import numpy as np
    import scipy.linalg

    from selftrain.generator.blas import blas_kernels

    build = np.show_config(mode="dicts")
    return {
        "sampler_code": sampler_code(),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        "blas": ", ".join(blas_kernels()) or build["Build Dependencies"]["blas"]["name"],
        "cpu": " ".join([platform.system(), platform.machine(), *build["SIMD Extensions"].get("found", [])]),
    }


def without_prose(source: str) -> str:
    """`source` without its comments, layout and docstrings."""
    # ast.parse would give another tree under -OO.
    tree = compile(source, "<sampler>", "exec", ast.PyCF_ONLY_AST, optimize=0)
    return ast.unparse(_WithoutDocstrings().visit(tree))


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
