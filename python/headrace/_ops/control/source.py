"""Finds the syntax tree of a function."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import types
import warnings
from collections.abc import Iterator
from typing import NamedTuple


class Definition(NamedTuple):
    node: ast.FunctionDef | ast.Lambda  # Shared; copy it before changing it.
    class_name: str | None  # Of the innermost enclosing class, which mangles private names.


@functools.lru_cache(maxsize=16)
def _parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # They were given when the file was imported.
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


def _first_line(node: ast.AST) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))  # type: ignore[union-attr]


def _starting_at(line: int, node: ast.AST, class_name: str | None) -> Iterator[Definition]:
    """The definitions that start on `line`, each before those inside it."""
    if isinstance(node, (ast.FunctionDef, ast.Lambda)) and _first_line(node) == line:
        yield Definition(node, class_name)
    for child in ast.iter_child_nodes(node):
        end = getattr(child, "end_lineno", None)
        if end is None or _first_line(child) <= line <= end:
            yield from _starting_at(line, child, node.name if isinstance(node, ast.ClassDef) else class_name)


def _has_signature(definition: Definition, code: types.CodeType) -> bool:
    args = definition.node.args
    names = [arg.arg for arg in (*args.posonlyargs, *args.args, *args.kwonlyargs, args.vararg, args.kwarg) if arg]
    count = code.co_argcount + code.co_kwonlyargcount
    count += bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
    same_name = getattr(definition.node, "name", "<lambda>") == code.co_name
    return same_name and tuple(mangled(name, definition.class_name) for name in names) == code.co_varnames[:count]


def _encloses(body: ast.expr, code: types.CodeType) -> bool:
    """Whether the instructions of `code` come from within `body`, and there are any that say."""
    spans = [span for span in code.co_positions() if None not in span and span[2:] != (0, 0)]
    return bool(spans) and all(
        (body.lineno, body.col_offset) <= (line, column) and (end_line, end) <= (body.end_lineno, body.end_col_offset)
        for line, end_line, column, end in spans
    )


def mangled(name: str, class_name: str | None) -> str:
    owner = (class_name or "").lstrip("_")
    return f"_{owner}{name}" if owner and name.startswith("__") and not name.endswith("__") else name


def find(function: types.FunctionType) -> Definition | None:
    """None if there is no source, or it no longer has this function where it was."""
    code = function.__code__
    linecache.checkcache(code.co_filename)  # The module may have been edited and reloaded.
    tree = _parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
    if tree is None:
        return None
    found = [each for each in _starting_at(code.co_firstlineno, tree, None) if _has_signature(each, code)]
    if len(found) > 1:  # Lambdas on one line.
        found = [each for each in found if isinstance(each.node, ast.Lambda) and _encloses(each.node.body, code)]
    return found[-1] if found else None
