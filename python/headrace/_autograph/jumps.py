"""Replaces return, break and continue by flags, since a branch on a tensor cannot jump.

A jump sets flags, and what follows it runs only while the innermost is unset:

    for x in xs:                 stop = False
        if bad(x):               for x in xs:  # Until `stop`.
            break                    skip = False
        use(x)                       if bad(x):
                                         stop = skip = True
                                     else:
                                         use(x)

Each `if` is given the attribute `flag`, the name of that innermost flag. Each loop is given `stop`,
which is None if nothing leaves it early, and `options`, the call to set_loop_options that it starts with.
"""

from __future__ import annotations

import ast
import dataclasses
import itertools
from typing import Any

from headrace._autograph import names
from headrace._autograph.names import RESULT, RETURNED, assign, at_header, load

_TRIES = (ast.Try, ast.TryStar)


class NotConvertible(Exception):
    """The function has a construct whose meaning the conversion would change."""


@dataclasses.dataclass
class _Block:
    statements: list[ast.stmt]
    may_jump: bool = False
    must_jump: bool = False


@dataclasses.dataclass
class _Loop:
    stop: str
    skip: str
    breaks: bool = False
    returns: bool = False


def lower(body: list[ast.stmt]) -> list[ast.stmt]:
    """A function's body without jumps, but for one `return` at its end."""
    last = body[-1]
    if not any(isinstance(node, ast.Return) and node is not last for node in names.walk(body)):
        ending = body[-1:] if isinstance(last, ast.Return) else []
        return _Lowering().block(body[: len(body) - len(ending)]).statements + ending
    lowered = _Lowering().block([*body, at_header(ast.Return(None), last)]).statements
    return [_set([RETURNED], False, body[0]), *lowered, at_header(ast.Return(load(RESULT)), last)]


def _set(flags: list[str], value: bool, place: ast.AST) -> ast.stmt:
    return at_header(ast.Assign([ast.Name(flag, ast.Store()) for flag in flags], ast.Constant(value)), place)


def _sets_options(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(attr="set_loop_options") | ast.Name("set_loop_options"))):
            return True
    return False


class _Lowering:
    def __init__(self) -> None:
        self._loops: list[_Loop] = []
        self._numbers = itertools.count()

    @property
    def _flag(self) -> str:
        return self._loops[-1].skip if self._loops else RETURNED

    def block(self, statements: list[ast.stmt]) -> _Block:
        done: list[ast.stmt] = []
        for index, statement in enumerate(statements):
            rest = statements[index + 1 :]
            if isinstance(statement, ast.If):
                first, rest = self._if(statement, rest)
            else:
                first = self._statement(statement)
            done += first.statements
            if first.may_jump:
                if first.must_jump or not rest:
                    return _Block(done, True, first.must_jump)
                after = self.block(rest)
                return _Block([*done, self._unless(self._flag, after.statements, statement)], True, after.must_jump)
        return _Block(done)

    def _unless(self, flag: str, statements: list[ast.stmt], place: ast.AST) -> ast.stmt:
        # Setting the flag where it is set already turns a tensor into Python's True.
        guard: Any = ast.If(load(flag), [_set([flag], True, place)], statements)
        guard.flag = flag
        return at_header(guard, place)

    def _if(self, node: Any, rest: list[ast.stmt]) -> tuple[_Block, list[ast.stmt]]:
        """Where one branch always jumps, the rest of the block moves into the other and needs no flag."""
        node.flag = self._flag
        body = self.block(node.body)
        if body.must_jump:
            orelse, rest = self.block(node.orelse + rest), []
        else:
            orelse = self.block(node.orelse)
            if orelse.must_jump and not body.may_jump:
                after, rest = self.block(rest), []
                body = _Block(body.statements + after.statements, after.may_jump, after.must_jump)
        node.body, node.orelse = body.statements, orelse.statements
        return _Block([node], body.may_jump or orelse.may_jump, body.must_jump and orelse.must_jump), rest

    def _statement(self, node: Any) -> _Block:
        if isinstance(node, ast.Return):
            result = ast.copy_location(assign(RESULT, node.value or ast.Constant(None)), node)
            return _Block([result, self._set_returned(node)], True, True)
        if isinstance(node, ast.Break):
            self._loops[-1].breaks = True
            return _Block([_set([self._loops[-1].stop, self._flag], True, node)], True, True)
        if isinstance(node, ast.Continue):
            return _Block([_set([self._flag], True, node)], True, True)
        if isinstance(node, (ast.For, ast.While)):
            return self._loop(node)
        if isinstance(node, _TRIES):
            return self._try(node)
        holders = [node] if isinstance(node, ast.With) else node.cases if isinstance(node, ast.Match) else []
        jumps = [self._lower_field(holder, "body") for holder in holders]
        return _Block([node], any(jumps))

    def _set_returned(self, place: ast.AST) -> ast.stmt:
        flags = [RETURNED]
        for loop in self._loops:
            loop.returns = True
            flags += loop.stop, loop.skip
        return _set(flags, True, place)

    def _lower_field(self, node: ast.AST, field: str) -> bool:
        block = self.block(getattr(node, field))
        setattr(node, field, block.statements)
        return block.may_jump

    def _try(self, node: Any) -> _Block:
        in_body = self._lower_field(node, "body")
        others = [self._lower_field(node, "orelse"), *(self._lower_field(each, "body") for each in node.handlers)]
        if self._lower_field(node, "finalbody"):
            raise NotConvertible("a jump out of `finally` drops the exception")
        if in_body and node.orelse:
            node.orelse = [self._unless(self._flag, node.orelse, node)]
        return _Block([node], in_body or any(others))

    def _loop(self, node: Any) -> _Block:
        number = next(self._numbers)
        loop = _Loop(f"{names.PREFIX}stop{number}", f"{names.PREFIX}skip{number}")
        node.options = node.body[0].value if _sets_options(node.body[0]) else None
        self._loops.append(loop)
        if self._lower_field(node, "body"):
            node.body.insert(0, _set([loop.skip], False, node))
        self._loops.pop()
        orelse, node.orelse = self.block(node.orelse), []
        node.stop = loop.stop if loop.breaks or loop.returns else None
        if node.stop is None:
            return _Block([node, *orelse.statements], orelse.may_jump, orelse.must_jump)
        statements = [_set([loop.stop], False, node), node]
        endless = isinstance(node, ast.While) and isinstance(node.test, ast.Constant) and node.test.value
        if endless and not loop.breaks:
            return _Block([*statements, self._set_returned(node)], True, True)
        if orelse.statements:
            statements.append(self._unless(loop.stop, orelse.statements, node))
        return _Block(statements, loop.returns or orelse.may_jump)
