"""Libraries that only some features need. pyproject.toml lists them as extras."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str, extra: str, purpose: str) -> Any:
    """Imports a module. If its package is missing, the error gives the command that installs it."""
    package = module.partition(".")[0]
    try:
        importlib.import_module(package)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        message = f"{purpose} needs {package}. Install it with: pip install 'headrace[{extra}]'"
        raise ModuleNotFoundError(message, name=package) from None
    return importlib.import_module(module)
