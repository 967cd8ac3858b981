"""Python source without its prose, so that rewording it is not taken for a change to what it computes."""

import ast
import re

# No name, option or einsum subscript has three words in a row.
_SENTENCE = re.compile(r"\b[A-Za-z]+ [A-Za-z]+ [A-Za-z]+\b")
# Here a string is data, whatever it says: it is split, compared, matched or looked up.
_READS_STRINGS = (ast.Attribute, ast.Compare, ast.MatchValue, ast.Subscript)


def logic(source: str) -> str:
    """`source` less its comments, layout and docstrings, the arguments of its errors, and its sentences."""
    return ast.unparse(_WithoutProse().generic_visit(ast.parse(source)))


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
    """A value in an f-string counts as a word."""
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    text = "".join(str(part.value) if isinstance(part, ast.Constant) else "value" for part in parts)
    return bool(_SENTENCE.search(text))
