"""What happens when a program asks for a name that headrace lacks."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NoReturn, Self


def _error(owner: str, name: str, known: Iterable[str] = ()) -> AttributeError:
    import difflib

    from headrace._framework import omissions

    reason = omissions.reason_for(f"{owner}.{name}".removeprefix("tf."))
    advice = reason or "To run other code on each element, wrap it in tf.numpy_function."
    public = [each for each in known if not each.startswith("_")]
    if nearest := difflib.get_close_matches(name, public, cutoff=0.75):
        advice += f" The nearest supported: {', '.join(f'{owner}.{each}' for each in nearest)}."
    message = f"{owner}.{name} is not supported by headrace. {advice} docs/compatibility.md lists what is supported."
    # With `obj` given, Python adds no guess of its own, such as "zeros" for "keras".
    return AttributeError(message, name=name, obj=None)


def module_getattr(module_name: str, lazy: Iterable[str] = ()) -> Callable[[str], Any]:
    """A `__getattr__` for a public module, whose error offers a way out. It imports the `lazy` submodules."""

    def missing(name: str) -> Any:
        if name in lazy:
            return importlib.import_module(f"{module_name}.{name}")
        if name.startswith("_"):
            raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
        raise _error("tf" + module_name.removeprefix("headrace"), name, dir(sys.modules[module_name]))

    return missing


def explain_missing_names(module_name: str, lazy: Iterable[str] = ()) -> None:
    """Gives a module that `__getattr__`, unseen by type checkers, so that they still report missing names."""
    vars(sys.modules[module_name])["__getattr__"] = module_getattr(module_name, lazy)


class Attribute:
    """A member that a class lacks. `owner` is the class's public name, such as "tf.data.Dataset"."""

    def __init__(self, owner: str) -> None:
        self._owner = owner

    def __set_name__(self, cls: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, cls: type | None = None) -> NoReturn:
        raise _error(self._owner, self._name)


class Placeholder:
    """The base of the classes that programs only name: in annotations, in `isinstance` or as a base."""

    _spelling: ClassVar[str]
    _refusal: ClassVar[type[Exception]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        from headrace._framework import omissions

        raise cls._refusal(f"tf.{cls._spelling} is only a name in headrace. {omissions.reason_for(cls._spelling)}")


def placeholder(spelling: str, *bases: type, refusal: type[Exception] = NotImplementedError) -> Any:
    """A class of which there is no instance. omissions.py has the reason for `spelling`, its name under `tf`."""
    module, _, name = f"headrace.{spelling}".rpartition(".")
    members = {"__module__": module, "__doc__": "Only a name.", "_spelling": spelling, "_refusal": refusal}
    return type(name, (Placeholder, *bases), members)
