"""The older spellings of the strategies, which are only names here."""

from headrace._compat.strategy import Strategy as _Strategy
from headrace._framework import unsupported as _unsupported

CentralStorageStrategy = _unsupported.placeholder("distribute.experimental.CentralStorageStrategy", _Strategy)
MultiWorkerMirroredStrategy = _unsupported.placeholder("distribute.experimental.MultiWorkerMirroredStrategy", _Strategy)
ParameterServerStrategy = _unsupported.placeholder("distribute.experimental.ParameterServerStrategy", _Strategy)
TPUStrategy = _unsupported.placeholder("distribute.experimental.TPUStrategy", _Strategy)
ValueContext = _unsupported.placeholder("distribute.experimental.ValueContext")

_unsupported.explain_missing_names(__name__)
