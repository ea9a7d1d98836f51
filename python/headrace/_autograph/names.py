"""Which variables a piece of syntax reads and writes, and the variables that conversion adds."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

PREFIX = "_hr_"
RUNTIME = PREFIX + "runtime"
RESULT = PREFIX + "result"
RETURNED = PREFIX + "returned"

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
SCOPES = (*FUNCTIONS, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def _body(scope: ast.AST) -> list[ast.AST]:
    body = scope.body  # type: ignore[attr-defined]
    return body if isinstance(body, list) else [body]


def _outside(node: ast.AST) -> Iterable[ast.AST]:
    """The children of `node` that are evaluated in the scope that it stands in."""
    if isinstance(node, SCOPES):
        return [child for child in ast.iter_child_nodes(node) if child not in _body(node)]
    return ast.iter_child_nodes(node)


def walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Like ast.walk, but not into nested scopes, and not into the targets of comprehensions."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        pending += [node.iter, *node.ifs] if isinstance(node, ast.comprehension) else _outside(node)


def writes(nodes: Iterable[ast.AST]) -> set[str]:
    """The variables that may be bound or deleted."""
    found = set()
    for node in walk(nodes):
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                found.add(node.id)
        elif isinstance(node, ast.alias):
            found.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, (*SCOPES, ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.MatchMapping)):
            found.add(getattr(node, "name", None) or getattr(node, "rest", None) or "")
    return found - {""}


def declared(nodes: Iterable[ast.AST], kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {name for node in nodes if isinstance(node, kind) for name in node.names}


def parameters(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> list[str]:
    args = function.args
    return [arg.arg for arg in (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg) if arg]


def free_in(scope: ast.AST) -> set[str]:
    """The outer variables that a nested function or class may use."""
    body = _body(scope)
    own = writes(body) | set(parameters(scope)) if isinstance(scope, FUNCTIONS) else set()
    return reads(body) - own | declared(walk(body), ast.Nonlocal)


def reads(nodes: Iterable[ast.AST]) -> set[str]:
    """The variables that may be read, also by the functions that are defined there."""
    found = set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Load):
                found.add(node.id)
        elif isinstance(node, _COMPREHENSIONS):
            found |= reads(ast.iter_child_nodes(node)) - writes(each.target for each in node.generators)
            pending.append(node.generators[0].iter)
        else:
            if isinstance(node, SCOPES):
                found |= free_in(node)
            elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                found.add(node.target.id)
            pending += _outside(node)
    return found


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assign(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def at_header(new: ast.stmt, old: ast.AST) -> ast.stmt:
    """Gives a statement that stands for `old` the place of its first line, for tracebacks."""
    new.lineno = new.end_lineno = old.lineno  # type: ignore[attr-defined]
    new.col_offset = new.end_col_offset = -1  # No columns.
    return new
