"""Finds the variables whose values may still be read, so that a branch or a loop hands on no others."""

from __future__ import annotations

import ast
from typing import Any

from headrace._autograph.names import reads, writes


def annotate(statements: list[ast.stmt], live: set[str], always: set[str]) -> set[str]:
    """Returns what is live before `statements`, which have no jumps, given what is live after them.

    Gives each `if` and loop the attribute `live_after`, and each loop also `live_between` its turns.
    `always` is live throughout, as what an exception handler reads is.
    """
    for statement in reversed(statements):
        live = _before(statement, live | always, always)
    return live | always


def _before(node: Any, live: set[str], always: set[str]) -> set[str]:
    if isinstance(node, ast.If):
        node.live_after = live  # type: ignore[attr-defined]
        branches = annotate(node.body, live, always) | annotate(node.orelse, live, always)
        return branches | reads([node.test])
    if isinstance(node, (ast.For, ast.While)):
        return _before_loop(node, live, always)
    if isinstance(node, ast.With):
        return annotate(node.body, live, always) - writes(node.items) | reads(node.items)
    if isinstance(node, (ast.Try, ast.TryStar)):
        live = annotate(node.finalbody, live, always)
        caught = set(always)
        for handler in node.handlers:
            caught |= annotate(handler.body, live, always) - {handler.name}
        return annotate(node.body, annotate(node.orelse, live, always), caught)
    if isinstance(node, ast.Match):
        for case in node.cases:
            live = live | annotate(case.body, live, always) - writes([case.pattern])
        return live | reads([node.subject, *(case.guard for case in node.cases if case.guard)])
    if isinstance(node, ast.AnnAssign) and node.value is None:
        return live
    if isinstance(node, ast.Raise):
        return reads([node])
    return live - writes([node]) | reads([node])


def _before_loop(node: Any, live: set[str], always: set[str]) -> set[str]:
    is_for = isinstance(node, ast.For)
    header = [node.target if is_for else node.test]
    between = live | reads(header) | ({node.stop} if node.stop else set())
    while not (needed := annotate(node.body, between, always) - writes(header if is_for else [])) <= between:
        between = between | needed
    node.live_after, node.live_between = live, between
    return between | reads([node.iter] if is_for else [])
