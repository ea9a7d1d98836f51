"""Importing this gives Dataset the methods that the integrations define. The class declares them for type checkers."""

from headrace._data.dataset import Dataset
from headrace._integrations.processes.mapping import map_in_processes
from headrace._integrations.ray.methods import distribute
from headrace._sources.arrow import from_arrow
from headrace._sources.indexable import from_indexable
from headrace._trainers.methods import as_jax_iterator, as_keras_dataset, as_torch_dataset, as_torch_iterator

_CONSTRUCTORS = from_arrow, from_indexable
_METHODS = map_in_processes, distribute, as_jax_iterator, as_torch_iterator, as_torch_dataset, as_keras_dataset

for _constructor in _CONSTRUCTORS:
    setattr(Dataset, _constructor.__name__, staticmethod(_constructor))
for _method in _METHODS:
    setattr(Dataset, _method.__name__, _method)
