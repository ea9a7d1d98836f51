"""What `import tensorflow_text` gives: `headrace.text`, except that `Tokenizer` is the abstract class."""

from __future__ import annotations

import importlib
from typing import Any

from headrace._compat.reference import VERSION as __version__  # noqa: F401
from headrace._ops.text.interfaces import Tokenizer  # noqa: F401


def __getattr__(name: str) -> Any:
    return getattr(importlib.import_module("headrace.text"), name)


def __dir__() -> list[str]:
    return dir(importlib.import_module("headrace.text"))


__all__ = [name for name in __dir__() if not name.startswith("_")]
