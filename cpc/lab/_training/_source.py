"""The source text of a user's function, in a form that only a change of meaning changes."""

import ast
import inspect
import sys
from functools import cache, partial
from types import CodeType
from typing import Any


def source_of(function: Any) -> list[Any]:
    """Its syntax tree as plain values, without comments, docstrings, layout or Python's version.

    It is empty for code without a source, and for an installed library's, which an upgrade changes.
    """
    if isinstance(function, partial):
        given = [*function.args, *function.keywords.values()]
        return [source_of(function.func), [v for v in given if type(v) in (bool, int, float, str)]]
    found = inspect.unwrap(getattr(function, "__func__", function))
    found = found if inspect.isfunction(found) or inspect.isclass(found) else type(found)
    if inspect.isclass(found):  # a notebook keeps the source of functions, but not of classes
        members = (item for kind in found.__mro__ for item in vars(kind).values())
        return [text for item in members if inspect.isfunction(item) and (text := source_of(item))]
    package, file = str(found.__module__).partition(".")[0], found.__code__.co_filename
    if package in ("cpc", "torch", *sys.stdlib_module_names) or "-packages" in file:
        return []
    return _tree_of(found.__code__, id(found.__code__))


@cache  # the file may be edited while a study runs; equal code may have other defaults
def _tree_of(code: CodeType, identity: int) -> list[Any]:
    try:
        tree = ast.parse("".join(inspect.findsource(code)[0]))
    except (OSError, SyntaxError):
        return []
    nodes: list[Any] = [node for node in ast.walk(tree) if _defines(node, code)]
    return [_plain([node.args, node.body]) for node in nodes[-1:]]


def _defines(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
        return min([node.lineno, *(d.lineno for d in node.decorator_list)]) == code.co_firstlineno
    if not (isinstance(node, ast.Lambda) and code.co_name == "<lambda>"):
        return False
    # A line may hold several lambdas, and the method's candidates beside them.
    starts = [(line, column) for line, _, column, end in code.co_positions() if line and end]
    body = node.body
    first, last = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return node.lineno == code.co_firstlineno and any(first <= at < last for at in starts)


def _plain(node: Any) -> Any:
    """Empty fields are left out, since each Python adds some; so are docstrings."""
    if isinstance(node, ast.AST):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return None
        if isinstance(node, ast.Constant):
            return ascii(node.value) if node.value != "" else None
        parts = {name: _plain(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: part for name, part in parts.items() if part}]
    return list(filter(None, map(_plain, node))) if isinstance(node, list) else node
