"""The code, libraries and processor that a run's last digits depend on. The cache is keyed by them."""

import ast
import platform
import re
from functools import cache
from pathlib import Path

from selftrain import project
from selftrain.manifest import digest

SAMPLER = ("selftrain/configs/", "selftrain/generator/")
THEORY = "selftrain/generator/theory/"  # no sampler imports it, and nothing that it computes is cached

# No name, option or einsum subscript has three words in a row.
_SENTENCE = re.compile(r"\b[A-Za-z]+ [A-Za-z]+ [A-Za-z]+\b")
# Here a string is data, whatever it says: it is split, compared, matched or looked up.
_READS_STRINGS = (ast.Attribute, ast.Compare, ast.MatchValue, ast.Subscript)


def sampler_files() -> dict[str, Path]:
    """The files whose logic decides the simulated numbers."""
    files = project.source_files().items()
    return {name: path for name, path in files if name.startswith(SAMPLER) and not name.startswith(THEORY)}


@cache
def sampler_code() -> str:
    """A digest of the sampler's logic. Comments, docstrings and messages do not count."""
    return digest({name: without_prose(path.read_text("utf-8")) for name, path in sampler_files().items()})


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


def without_prose(source: str) -> str:
    """`source` without its comments, layout, docstrings, error messages and other sentences."""
    # From Python 3.15, ast.parse gives another tree under -OO.
    tree = compile(source, "<sampler>", "exec", ast.PyCF_ONLY_AST, optimize=0)
    return ast.unparse(_WithoutProse().generic_visit(tree))


class _WithoutProse(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Expr(value=ast.Constant(value=str())):  # a docstring
                return None
            case ast.Raise(exc=ast.Call(func=error)):
                return ast.Raise(error, None)
            case ast.Constant() | ast.JoinedStr():
                return ast.Constant("") if _is_sentence(node) else node
            case _ if isinstance(node, _READS_STRINGS):
                return node
        return self.generic_visit(node)


def _is_sentence(node: ast.Constant | ast.JoinedStr) -> bool:
    """Whether a string has three words in a row. A value in an f-string counts as a word."""
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    text = "".join(str(part.value) if isinstance(part, ast.Constant) else "value" for part in parts)
    return bool(_SENTENCE.search(text))
