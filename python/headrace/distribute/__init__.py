"""What input functions need to know of distributed training."""

from headrace._compat.strategy import (
    InputOptions as InputOptions,
    InputReplicationMode as InputReplicationMode,
    ReduceOp as ReduceOp,
    Strategy as Strategy,
    get_strategy as get_strategy,
    has_strategy as has_strategy,
    in_cross_replica_context as in_cross_replica_context,
)
from headrace._data.input_context import InputContext as InputContext
from headrace._framework import unsupported as _unsupported
from headrace.distribute import cluster_resolver as cluster_resolver, experimental as experimental

DistributedDataset = _unsupported.placeholder("distribute.DistributedDataset")
DistributedIterator = _unsupported.placeholder("distribute.DistributedIterator")
DistributedValues = _unsupported.placeholder("distribute.DistributedValues")
ReplicaContext = _unsupported.placeholder("distribute.ReplicaContext")
StrategyExtended = _unsupported.placeholder("distribute.StrategyExtended")
MirroredStrategy = _unsupported.placeholder("distribute.MirroredStrategy", Strategy)
MultiWorkerMirroredStrategy = _unsupported.placeholder("distribute.MultiWorkerMirroredStrategy", Strategy)
OneDeviceStrategy = _unsupported.placeholder("distribute.OneDeviceStrategy", Strategy)
ParameterServerStrategy = _unsupported.placeholder("distribute.ParameterServerStrategy", Strategy)
TPUStrategy = _unsupported.placeholder("distribute.TPUStrategy", Strategy)

_unsupported.explain_missing_names(__name__)
