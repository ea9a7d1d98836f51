"""Stands in before Keras loads, which chooses its backend before it imports any of the other modules here.

Python runs this as it starts, in every child process, so it imports nothing of headrace's until Keras is wanted.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys


class _BeforeKeras:
    def find_spec(self, name: str, path: object = None, target: object = None) -> importlib.machinery.ModuleSpec | None:
        if name != "keras":
            return None
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        if importlib.util.find_spec("headrace") is None:
            return None
        importlib.import_module("headrace").stand_in()
        return importlib.util.find_spec(name)  # Again, with the finders that this has added.


def _run_the_one_that_this_hides() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    spec = importlib.machinery.PathFinder.find_spec(__name__, [at for at in sys.path if os.path.abspath(at) != here])
    if spec is not None and spec.loader is not None:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


sys.meta_path.insert(0, _BeforeKeras())
_run_the_one_that_this_hides()
