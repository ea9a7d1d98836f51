"""Compiles a function whose control flow and calls go through `runtime`.

    if test:                 def then():
        x = f(x)                 nonlocal x
                                 x = runtime.callee(f)(x)
                             runtime.if_(test, then, otherwise, runtime.Uses(live=("x",), ...))

The code keeps the file name and the lines of its source, so tracebacks show the user's own text.
"""

from __future__ import annotations
import __future__

import ast
import copy
import sys
import types
import warnings
from collections.abc import Iterable
from typing import Any

from headrace._autograph import jumps, liveness, names
from headrace._autograph.names import PREFIX, RUNTIME, at_header, load
from headrace._ops.control import source

_FUNCTION = PREFIX + "function"
_FACTORY = PREFIX + "factory"
# These look at their caller's variables.
_INTROSPECTIVE = {"locals", "vars", "eval", "exec"}
_NO_TYPE_PARAMETERS: dict[str, Any] = {"type_params": []} if sys.version_info >= (3, 12) else {}


def _arguments(*parameters: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in parameters], None, [], [], None, [])


def _define(name: str, arguments: ast.arguments, body: list[ast.stmt]) -> ast.stmt:
    return ast.FunctionDef(name, arguments, body or [ast.Pass()], [], None, None, **_NO_TYPE_PARAMETERS)


def _runtime(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(load(RUNTIME), function, ast.Load()), list(arguments), [])


def _deferred(value: ast.expr | None) -> ast.expr:
    return ast.Constant(None) if value is None else ast.Lambda(_arguments(), value)


def _can_defer(values: Iterable[ast.expr]) -> bool:
    """Whether they mean the same within a lambda."""
    return not any(isinstance(node, ast.NamedExpr) for node in names.walk(values))


def _is_path(node: ast.expr) -> bool:
    """Whether it is like `a.b[c]`, which can be evaluated early without harm."""
    if isinstance(node, ast.Subscript):
        return _is_path(node.value) and (isinstance(node.slice, ast.Constant) or _is_path(node.slice))
    return _is_path(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, definition: source.Definition, body: list[ast.stmt]) -> None:
        self._class_name = definition.class_name
        self._parameters = names.parameters(definition.node)
        nodes = list(names.walk(body))
        self._globals = names.declared(nodes, ast.Global)
        self._nonlocals = names.declared(nodes, ast.Nonlocal)
        self._locals = (names.writes(body) | set(self._parameters)) - self._globals - self._nonlocals
        nested = [node for node in nodes if isinstance(node, names.SCOPES)]
        # Nested functions may be called at any time.
        self._captured = {name for node in nested for name in names.free_in(node)} & self._locals
        self._shared = self._locals & names.declared((n for node in nested for n in ast.walk(node)), ast.Nonlocal)
        if names.reads(body) & _INTROSPECTIVE:
            self._captured = self._shared = {name for name in self._locals if not name.startswith(PREFIX)}

    def rewrite(self, body: list[ast.stmt], free: Iterable[str]) -> list[ast.stmt]:
        body = jumps.lower(body)
        liveness.annotate(body, set(), self._nonlocals)
        # An annotation makes a variable local, though only nested functions assign it.
        variables = sorted(self._locals | {name for name in names.writes(body) if name.startswith(PREFIX)})
        declarations = [ast.AnnAssign(ast.Name(name, ast.Store()), ast.Constant(0), None, 1) for name in variables]
        return [*self._declarations({RUNTIME, *free}), *declarations, *self._block(body)]

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        holder = ast.Module(statements, [])
        self.generic_visit(holder)
        return holder.body

    def _declarations(self, outer: set[str]) -> list[ast.stmt]:
        return [kind(sorted(each)) for kind, each in ((ast.Global, self._globals), (ast.Nonlocal, outer)) if each]

    def _nested(self, role: str, body: list[ast.stmt], place: ast.stmt, *parameters: str) -> ast.stmt:
        """A function that runs `body` on the variables of the one being converted."""
        outer = (names.writes(body) | self._shared) - self._globals
        body = self._declarations(outer) + self._block(body)
        return at_header(_define(PREFIX + role, _arguments(*parameters), body), place)

    def _uses(self, node: Any, live: set[str], flag: str | None) -> ast.expr:
        """The `runtime.Uses` of a statement that has not been rewritten yet."""
        written = names.writes([node])
        owners = {
            ast.dump(target.value): copy.deepcopy(target.value)
            for target in names.walk([node])
            if isinstance(target, (ast.Attribute, ast.Subscript))
            and not isinstance(target.ctx, ast.Load)
            and _is_path(target.value)
        }
        if written & self._globals:
            owners["globals"] = ast.Call(load("globals"), [], [])

        def constant(variables: set[str]) -> ast.Constant:
            ordered: Any = tuple(sorted(source.mangled(name, self._class_name) for name in variables - self._globals))
            return ast.Constant(ordered)

        return _runtime(
            "Uses",
            constant(written & live),
            constant(written & node.live_after),
            constant((written & self._captured | self._shared) - (written & live)),
            ast.Tuple(list(map(_deferred, owners.values())), ast.Load()),
            ast.Constant(flag),
        )

    def visit_If(self, node: Any) -> Any:
        uses = self._uses(node, node.live_after, node.flag)
        call = _runtime("if_", self.visit(node.test), load(PREFIX + "then"), load(PREFIX + "else"), uses)
        branches = self._nested("then", node.body, node), self._nested("else", node.orelse, node)
        return [*branches, at_header(ast.Expr(call), node)]

    def _loop(self, node: Any) -> list[ast.expr]:
        """The arguments that both kinds of loop end with."""
        stop = _deferred(node.stop and load(node.stop))
        uses = self._uses(node, node.live_between, None)
        return [load(PREFIX + "body"), stop, _deferred(copy.deepcopy(node.options)), uses]

    def visit_While(self, node: Any) -> Any:
        call = _runtime("while_", load(PREFIX + "test"), *self._loop(node))
        test = self._nested("test", [ast.copy_location(ast.Return(node.test), node.test)], node)
        return [test, self._nested("body", node.body, node), at_header(ast.Expr(call), node)]

    def visit_For(self, node: Any) -> Any:
        rest = self._loop(node)
        take = ast.copy_location(ast.Assign([node.target], load(PREFIX + "item")), node.target)
        items = self._call(node.iter, "iterated_callee") if isinstance(node.iter, ast.Call) else self.visit(node.iter)
        body = self._nested("body", [take, *node.body], node, PREFIX + "item")
        return [body, at_header(ast.Expr(_runtime("for_", items, *rest)), node)]

    def visit_Assert(self, node: ast.Assert) -> Any:
        self.generic_visit(node)
        if node.msg is None or _can_defer([node.msg]):
            node.test = ast.copy_location(_runtime("assert_", node.test, _deferred(node.msg)), node.test)
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> Any:
        self.generic_visit(node)
        node.body.insert(0, at_header(ast.Expr(_runtime("handling")), node))
        return node

    def visit_Global(self, node: ast.stmt) -> Any:
        return ast.copy_location(ast.Pass(), node)

    visit_Nonlocal = visit_Global

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        """A nonlocal variable cannot be annotated."""
        plain = ast.Pass() if node.value is None else ast.Assign([node.target], node.value)
        return self.visit(ast.copy_location(plain, node))

    def visit_ClassDef(self, node: ast.stmt) -> Any:
        return node

    visit_AsyncFunctionDef = visit_ClassDef

    # A nested function is converted where it is made, since library code may be what calls it.

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        first = node.decorator_list[0] if node.decorator_list else node
        node.decorator_list.append(ast.copy_location(ast.Attribute(load(RUNTIME), "converted", ast.Load()), first))
        return node

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        return ast.copy_location(_runtime("converted", node), node)

    def _call(self, node: ast.Call, resolver: str) -> ast.expr:
        if isinstance(node.func, ast.Name) and node.func.id == "super" and not node.args and self._parameters:
            # Without arguments it would look at those of the innermost function.
            node.args = [load("__class__"), load(self._parameters[0])]
            return node
        self.generic_visit(node)
        node.func = ast.copy_location(_runtime(resolver, node.func), node.func)
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        return self._call(node, "callee")

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        self.generic_visit(node)
        if not _can_defer([node.body, node.orelse]):
            return node
        return ast.copy_location(_runtime("choose", node.test, _deferred(node.body), _deferred(node.orelse)), node)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        self.generic_visit(node)
        if not _can_defer(node.values[1:]):
            return node
        function = "and_" if isinstance(node.op, ast.And) else "or_"
        return ast.copy_location(_runtime(function, node.values[0], *map(_deferred, node.values[1:])), node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        return ast.copy_location(_runtime("not_", node.operand), node) if isinstance(node.op, ast.Not) else node

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        if len(node.ops) == 1 or not _can_defer(node.comparators):
            return node
        relations = [ast.Lambda(_arguments("a", "b"), ast.Compare(load("a"), [op], [load("b")])) for op in node.ops]
        links = [ast.Tuple(list(pair), ast.Load()) for pair in zip(relations, map(_deferred, node.comparators))]
        return ast.copy_location(_runtime("compare", node.left, *links), node)


def _find(code: types.CodeType) -> types.CodeType:
    """The code of the function, which is the last thing that each enclosing scope defines."""
    while code.co_name != _FUNCTION:
        code = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)][-1]
    return code


def _renamed(code: types.CodeType, like: types.CodeType) -> types.CodeType:
    """Gives the generated functions the name of the user's, and the user's nested ones their own back."""
    constants = tuple(_renamed(each, like) if isinstance(each, types.CodeType) else each for each in code.co_consts)
    parts = code.co_qualname.split(".<locals>.")
    last_generated = max(index for index, part in enumerate(parts) if part.rpartition(".")[2].startswith(PREFIX))
    return code.replace(
        co_consts=constants,
        co_name=like.co_name if code.co_name.startswith(PREFIX) else code.co_name,
        co_qualname=".<locals>.".join([like.co_qualname, *parts[last_generated + 1 :]]),
    )


def rewrite(definition: source.Definition, code: types.CodeType) -> types.CodeType:
    """The converted form of `code`. Its free variables are those of `code`, and RUNTIME."""
    node = copy.deepcopy(definition.node)
    body: list[ast.stmt]
    body = node.body if isinstance(node, ast.FunctionDef) else [ast.copy_location(ast.Return(node.body), node.body)]
    # Defaults come from the original function; here they would only be in the way of `_find`.
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    body = _Rewriter(definition, body).rewrite(body, code.co_freevars)
    outer: ast.stmt = _define(_FUNCTION, node.args, body)
    if definition.class_name is not None:
        # Leading underscores do not count in mangling, and keep the class from hiding the real one.
        outer = ast.ClassDef("_" * 8 + definition.class_name, [], [], [outer], [], **_NO_TYPE_PARAMETERS)
    factory = _define(_FACTORY, _arguments(RUNTIME, *code.co_freevars), [outer])
    module = ast.fix_missing_locations(ast.Module([at_header(factory, node)], []))
    flags = code.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore"):  # They were given when the file was imported.
        compiled = compile(module, code.co_filename, "exec", flags, dont_inherit=True)
    return _renamed(_find(compiled), code)
