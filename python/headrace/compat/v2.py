"""The same names as `headrace` itself."""

from headrace import *
from headrace import __version__
from headrace._compat import spelling as _spelling
from headrace._compat.versions import enable_v2_behavior as enable_v2_behavior
from headrace._framework import unsupported as _unsupported

_spelling.expose_submodules(__name__)

__getattr__ = _unsupported.module_getattr(__name__)
