"""`headrace exec`: runs a program as `python` would, with headrace standing in for TensorFlow."""

from __future__ import annotations

import builtins
import os
import runpy
import sys
import types
from importlib.machinery import SourceFileLoader

from headrace._compat.stand_in import stand_in

_USAGE = """Usage: headrace exec SCRIPT [ARGUMENT...]
       headrace exec -m MODULE [ARGUMENT...]

Runs a Python program in which tensorflow, tensorflow_datasets and tensorflow_text are headrace."""


def _begin(arguments: list[str], folder: str) -> None:
    sys.argv[:] = arguments
    if not sys.flags.safe_path:
        sys.path[0] = folder
    stand_in()


def _run_script(arguments: list[str]) -> int:
    # Unlike runpy, this leaves argv[0] as given, while the source can still be found after a chdir.
    path = os.path.abspath(arguments[0])
    loader = SourceFileLoader("__main__", path)
    try:
        source = loader.get_data(path)
    except OSError as error:
        print(f"headrace: cannot open {arguments[0]}: {error.strerror}", file=sys.stderr)
        return 2
    _begin(arguments, os.path.dirname(os.path.realpath(path)))
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main).update(__file__=path, __loader__=loader, __builtins__=builtins)
    exec(loader.source_to_code(source, path), vars(main))
    return 0


def launch(arguments: list[str]) -> int:
    """Takes what follows `exec`, and returns the exit status, unless the program exits or raises."""
    match arguments:
        case ["-h" | "--help"]:
            print(_USAGE)
            return 0
        case ["-m", module, *rest]:
            _begin(["-m", *rest], os.getcwd())
            runpy.run_module(module, run_name="__main__", alter_sys=True)
            return 0
        case [script, *_] if not script.startswith("-"):
            return _run_script(arguments)
    print(f"headrace: exec needs a script, or -m and a module\n\n{_USAGE}", file=sys.stderr)
    return 2
