"""What a code object does, apart from where it was written, and how it uses the variables that it is given."""

from __future__ import annotations

import bisect
import dis
import enum
import functools
import hashlib
import inspect
import types
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
# These come and go with line breaks, or with the number of constants.
_PADDING = frozenset({"NOP", "EXTENDED_ARG", "NOT_TAKEN"})
_CALLING_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR | inspect.CO_COROUTINE
_SYNONYMS = {
    "LOAD_FAST_CHECK": "LOAD_FAST",
    "LOAD_DEREF": "LOAD_FAST",
    "LOAD_CLASSDEREF": "LOAD_FAST",
    "LOAD_FROM_DICT_OR_DEREF": "LOAD_FAST",
    "STORE_DEREF": "STORE_FAST",
    "LOAD_FROM_DICT_OR_GLOBALS": "LOAD_NAME",
    "LOAD_METHOD": "LOAD_ATTR",
    "LOAD_SMALL_INT": "LOAD_CONST",
    "LOAD_COMMON_CONSTANT": "LOAD_CONST",
}


class Scope(enum.Enum):
    GLOBAL = enum.auto()
    CLOSURE = enum.auto()
    PARAMETER = enum.auto()
    IMPORT = enum.auto()


class Action(enum.Enum):
    READ = enum.auto()
    WRITE = enum.auto()  # Also `+=`, whose old value goes nowhere else.
    RESET = enum.auto()  # Assigns None, zero or an empty container.


class Step(NamedTuple):
    is_attribute: bool
    key: Any  # COMPUTED for an index that is no constant.


COMPUTED: Any = object()


class Import(NamedTuple):
    module: str
    level: int
    names: tuple[str, ...]


class Use(NamedTuple):
    """Such as `config.sizes["train"]`: a variable, the steps from it, and what is done at their end."""

    scope: Scope
    name: str
    steps: tuple[Step, ...]
    action: Action
    source: Import | None = None


class _Op(NamedTuple):
    name: str
    argument: Any
    growth: int | None  # Of the stack. None for a jump.


def _constant_text(value: Any) -> str:
    if isinstance(value, types.CodeType):
        return digest(value).hex()
    if isinstance(value, frozenset):
        return f"{{{sorted(map(_constant_text, value))}}}"
    if isinstance(value, tuple):
        return f"({list(map(_constant_text, value))})"
    return hex(value) if type(value) is int else ascii(value)


def _instructions(code: types.CodeType) -> list[dis.Instruction]:
    kept: list[dis.Instruction] = []
    for each in dis.get_instructions(code):
        if each.opname == "STORE_NAME" and each.argval in ("__doc__", "__firstlineno__"):  # In the body of a class.
            kept.pop()
        elif each.opname not in _PADDING:
            kept.append(each)
    return kept


def _argument(code: types.CodeType, instruction: dis.Instruction) -> Any:
    return code.co_consts[instruction.arg or 0] if instruction.opcode in dis.hasconst else instruction.argval


@functools.lru_cache(maxsize=1024)
def digest(code: types.CodeType) -> bytes:
    """Comments, line numbers, docstrings and the file's name do not count. The version of Python does."""
    instructions = _instructions(code)
    offsets = [each.offset for each in instructions]
    place = functools.partial(bisect.bisect_left, offsets)
    count = code.co_argcount + code.co_kwonlyargcount
    lines: list[Any] = [code.co_argcount, code.co_varnames[:count], code.co_flags & _CALLING_FLAGS]
    for each in instructions:
        if each.opcode in _JUMPS:
            lines.append((each.opname, place(each.argval)))
        else:
            lines.append((each.opname, _constant_text(_argument(code, each))))
    for handler in dis.Bytecode(code).exception_entries:  # type: ignore[attr-defined]
        lines.append((place(handler.start), place(handler.end), place(handler.target)))
    return hashlib.sha256(ascii(lines).encode()).digest()


def _ops(code: types.CodeType) -> Iterator[_Op]:
    """The instructions, spelled alike for every version of Python."""
    for each in _instructions(code):
        name, argument = each.opname.replace("_BORROW", ""), _argument(code, each)
        if name.count("_FAST") == 2:
            for half, variable in zip(name.removesuffix("_FAST").split("_FAST_"), argument):
                yield _Op(f"{half}_FAST", variable, 1 if half == "LOAD" else -1)
            continue
        if name == "BINARY_OP":
            name = "BINARY_SUBSCR" if each.argrepr == "[]" else "IN_PLACE" if each.argrepr.endswith("=") else name
        growth = None if each.opcode in _JUMPS else dis.stack_effect(each.opcode, each.arg)
        yield _Op(_SYNONYMS.get(name, name), argument, growth)


def _consumer(ops: list[_Op], start: int) -> int | None:
    """Where the value on top of the stack is indexed or updated in place, if one operand is all that comes first."""
    depth = 1
    for at in range(start, len(ops) - 1):
        op = ops[at]
        is_update = op[:2] == ops[at + 1][:2] == ("COPY", 2)
        if depth == 2 and (is_update or op.name in ("BINARY_SUBSCR", "STORE_SUBSCR", "DELETE_SUBSCR", "IN_PLACE")):
            return at
        if op.growth is None or (depth := depth + op.growth) < 2:
            break
    return None


def _makes_nothing(op: _Op) -> bool:
    return op.name in ("LOAD_CONST", "BUILD_LIST", "BUILD_MAP") and not op.argument


def _assignment(ops: list[_Op], load: int) -> Action:
    """Of an attribute, whose object is loaded at this place."""
    at = load - 1
    while ops[at].name == "STORE_ATTR":  # An earlier target of the same statement.
        at -= 2
    if ops[at].name == "UNPACK_SEQUENCE":
        constant = ops[at - 1].argument if ops[at - 1].name == "LOAD_CONST" else None
        is_empty = isinstance(constant, tuple) and not any(constant)
    elif ops[at].name == "SWAP":
        is_empty = all(map(_makes_nothing, ops[at - ops[at].argument : at]))
    elif at == load - 1 and ops[at][:2] == ("CALL", 0):
        callee = next(op for op in reversed(ops[:at]) if op.name not in ("PRECALL", "PUSH_NULL"))
        is_empty = callee.argument in ("dict", "list", "set", "OrderedDict", "Counter", "deque")
    else:
        is_empty = at == load - 1 and _makes_nothing(ops[at])
    return Action.RESET if is_empty else Action.WRITE


def _follow(ops: list[_Op], load: int) -> tuple[tuple[Step, ...], Action]:
    """What becomes of the variable that is loaded at this place."""
    steps: list[Step] = []
    at = load + 1
    while True:
        op = ops[at]
        if op.name == "LOAD_ATTR":
            steps.append(Step(True, op.argument))
            at += 1
        elif op.name in ("STORE_ATTR", "DELETE_ATTR"):
            return (*steps, Step(True, op.argument)), _assignment(ops, load)
        elif op[:2] == ("COPY", 1) and ops[at + 1].name == "LOAD_ATTR":
            return (*steps, Step(True, ops[at + 1].argument)), Action.WRITE
        elif (end := _consumer(ops, at)) is None:
            return tuple(steps), Action.READ
        elif ops[end].name == "IN_PLACE":
            return tuple(steps), Action.WRITE
        else:
            is_constant = end == at + 1 and op.name == "LOAD_CONST" and type(op.argument) in (str, bytes, int)
            steps.append(Step(False, op.argument if is_constant else COMPUTED))
            if ops[end].name != "BINARY_SUBSCR":
                return tuple(steps), Action.WRITE
            at = end + 1


def _imports(ops: list[_Op]) -> Iterator[tuple[str, Use]]:
    """The variables that import statements assign."""
    for at, op in enumerate(ops):
        if op.name != "IMPORT_NAME":
            continue
        source = Import(op.argument, ops[at - 2].argument, ops[at - 1].argument or ())
        name = source.module if source.names else source.module.partition(".")[0]
        steps: list[Step] = []
        left = len(source.names) or 1
        for later in ops[at + 1 :]:
            if later.name == "IMPORT_FROM":
                steps.append(Step(True, later.argument))
            elif later.name.startswith("STORE_"):
                yield later.argument, Use(Scope.IMPORT, name, tuple(steps), Action.READ, source)
                steps, left = [], left - 1
                if not left:
                    break


def _uses(code: types.CodeType, given: Mapping[str, list[Use]]) -> Iterator[Use]:
    ops = list(_ops(code))
    variables = {name: list(origins) for name, origins in given.items()}
    for name, origin in _imports(ops):
        variables.setdefault(name, []).append(origin)
    own_names = {op.argument for op in ops if op.name == "STORE_NAME"} | {"__name__", "__annotations__"}
    for at, op in enumerate(ops):
        if op.name == "LOAD_GLOBAL" or (op.name == "LOAD_NAME" and op.argument not in own_names):
            yield Use(Scope.GLOBAL, op.argument, *_follow(ops, at))
        elif op.name in ("STORE_GLOBAL", "DELETE_GLOBAL"):
            yield Use(Scope.GLOBAL, op.argument, (), Action.WRITE)
        elif op.name == "STORE_FAST":
            origins = variables.get(op.argument, ())
            yield from (each._replace(action=Action.WRITE) for each in origins if each.scope is Scope.CLOSURE)
        if op.name in ("LOAD_FAST", "LOAD_GLOBAL", "LOAD_NAME") and not _is_captured(ops, at):
            for origin in variables.get(op.argument, ()):
                steps, action = _follow(ops, at)
                # `parameter += 1` changes only the local variable, and passes its value on.
                is_local = not steps and origin.scope is not Scope.CLOSURE
                yield origin._replace(steps=origin.steps + steps, action=Action.READ if is_local else action)
    for nested in code.co_consts:
        if isinstance(nested, types.CodeType):
            yield from _uses(nested, {name: variables[name] for name in nested.co_freevars if name in variables})


def _is_captured(ops: list[_Op], at: int) -> bool:
    """Whether this load only hands a cell to a nested function, as it does from Python 3.13 on."""
    end = at
    while ops[end].name == "LOAD_FAST":
        end += 1
    return (
        ops[end].name == "BUILD_TUPLE"
        and isinstance(ops[end + 1].argument, types.CodeType)
        and end - at <= ops[end].argument
    )


@functools.lru_cache(maxsize=1024)
def uses(code: types.CodeType) -> tuple[Use, ...]:
    """Each use of a global, closure variable, parameter or import, here and in the functions defined within."""
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    given = {name: [Use(Scope.PARAMETER, name, (), Action.READ)] for name in parameters}
    given |= {name: [Use(Scope.CLOSURE, name, (), Action.READ)] for name in code.co_freevars}
    return tuple(dict.fromkeys(_uses(code, given)))
