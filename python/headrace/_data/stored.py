"""Datasets in files: caches, snapshots, saving and loading."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from headrace._data import functions, graphs, sources
from headrace._data.base import make, require_dataset
from headrace._framework import context, dtypes, errors, structure
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec
from headrace._framework.tensor import Tensor

if TYPE_CHECKING:
    from headrace._data.dataset import Dataset

_ALL_SHARDS = -1
_POLL_SECONDS = 0.5
_COMPRESSIONS = ("", "NONE", "AUTO", "GZIP", "SNAPPY", "ZLIB")


def _path(path: Any) -> Any:
    return os.fsencode(path) if isinstance(path, (str, os.PathLike)) else path


def _compression(name: str | None) -> str:
    if name is not None and (not isinstance(name, str) or name.upper() not in _COMPRESSIONS):
        raise ValueError(f"compression must be None or one of {_COMPRESSIONS}, not {name!r}")
    return name or ""


def _numbered(dataset: Dataset, shard_func: Callable[..., Any] | None) -> Dataset:
    """With the number of its shard before each element."""
    if shard_func is None:
        return dataset
    spec = dataset.element_spec

    def number(*arguments: Any) -> Any:
        element = functions.element_of(arguments, spec)
        shard = functions.call(shard_func, element)
        shard = structure.normalize(shard, TensorSpec([], dtypes.int64)) if isinstance(shard, int) else shard
        found = structure.spec_of(structure.normalize(shard))
        if not functions.is_scalar(found, dtypes.int64):
            raise TypeError(f"shard_func must return a scalar int64, not {found}")
        return shard, element

    return dataset.map(number)


def _read(file: Tensor, spec: Any, reader_func: Callable[[Dataset], Dataset] | None) -> Dataset:
    natives = structure.native_specs(spec)
    types, shapes = [native.dtype for native in natives], [native.shape for native in natives]

    def shard(index: Any) -> Dataset:
        return make("_StoredDataset", spec, file, index, output_types=types, output_shapes=shapes)

    if reader_func is None:
        return shard(_ALL_SHARDS)
    shards = sources.range_(apply("_StoredShardCount", file)).map(shard)
    return require_dataset(reader_func(shards), "The result of reader_func")


def cache(self: Dataset, filename: Any = "", name: str | None = None) -> Dataset:
    """Keeps the elements of the first complete iteration, and yields those from then on.

    They are kept in memory, or in the file `filename` + ".headrace". That serves later runs too,
    and is written anew when the pipeline so far, or a file that it read, has changed.
    """
    return make("CacheDatasetV2", self.element_spec, self, _path(filename), apply("DummyMemoryCache"), name=name)


def snapshot(
    self: Dataset,
    path: Any,
    compression: str | None = "AUTO",
    reader_func: Callable[[Dataset], Dataset] | None = None,
    shard_func: Callable[..., Any] | None = None,
    name: str | None = None,
) -> Dataset:
    """Like `cache(filename)`, in a directory that has one file for each pipeline.

    `reader_func` makes the elements from a dataset of the shards that `shard_func` numbered. With
    it, the whole snapshot is written before the first element. Without it, the order is the input's.
    """
    spec = self.element_spec
    numbered = _numbered(self, shard_func)
    arguments = _path(path), apply("DummyMemoryCache")
    attrs: dict[str, Any] = {"compression": _compression(compression), "name": name}
    if reader_func is None:
        return make("_SnapshotDataset", spec, self, *arguments, **attrs)
    handle = TensorSpec([], dtypes.resource)
    files = make("_SnapshotFileDataset", handle, numbered, *arguments, sharded=shard_func is not None, **attrs)
    return files.flat_map(lambda file: _read(file, spec, reader_func))


def save(
    self: Dataset,
    path: Any,
    compression: str | None = None,
    shard_func: Callable[..., Any] | None = None,
    checkpoint_args: Any = None,
) -> None:
    """Writes the elements in the directory `path`, which keeps any earlier save until this one is whole.

    `shard_func` gives each element the int64 number of its shard.
    """
    from headrace._data import spec_coding

    if checkpoint_args:
        raise ValueError("checkpoint_args is not supported: a save that is interrupted starts again")
    apply(
        "_SaveDataset",
        _numbered(require_dataset(self, "The dataset"), shard_func)._variant_tensor,
        _path(path),
        compression=_compression(compression),
        sharded=shard_func is not None,
        structure=spec_coding.encode(self.element_spec),
    )


def _open(path: Any, wait: bool) -> tuple[Tensor, Tensor]:
    while True:
        try:
            file, description = apply("_OpenSavedDataset", _path(path))
        except errors.NotFoundError:
            if not wait:
                raise
            time.sleep(_POLL_SECONDS)
        else:
            return file, description


def _saved_spec(path: Any, file: Tensor, description: bytes) -> Any:
    from headrace._data import spec_coding

    if not description:  # C++ has no nests.
        return graphs.flat_spec(apply("_StoredDataset", file, _ALL_SHARDS)._handle.spec.element)
    try:
        return spec_coding.decode(description)
    except spec_coding.UndescribedError as error:
        raise ValueError(f"The elements in {path} have a {error}, so load needs their element_spec") from None
    except ValueError as error:
        raise errors.DataLossError(None, None, f"The element spec in {path} is not valid: {error}") from None


def load(
    path: Any,
    element_spec: Any = None,
    compression: str | None = None,
    reader_func: Callable[[Dataset], Dataset] | None = None,
    wait: bool = False,
) -> Dataset:
    """The dataset that was last saved in `path`. With `wait`, it waits until there is one.

    It yields one element from each shard in turn, or what `reader_func` makes of a dataset of the
    shards. `compression` has no meaning here, since the file records its own.
    """
    _compression(compression)
    if not context.executing_eagerly() and (element_spec is None or wait):
        raise ValueError("Within a traced function, load needs element_spec and cannot wait")
    file, description = _open(path, wait)
    spec = _saved_spec(path, file, description.numpy()) if element_spec is None else element_spec
    return _read(file, spec, reader_func)


def experimental_save(
    dataset: Dataset,
    path: Any,
    compression: str | None = None,
    shard_func: Callable[..., Any] | None = None,
    checkpoint_args: Any = None,
) -> None:
    """The older spelling of `dataset.save`."""
    save(dataset, path, compression, shard_func, checkpoint_args)


def experimental_load(
    path: Any,
    element_spec: Any = None,
    compression: str | None = None,
    reader_func: Callable[[Dataset], Dataset] | None = None,
) -> Dataset:
    """The older spelling of `Dataset.load`."""
    return load(path, element_spec, compression, reader_func)


def experimental_snapshot(
    path: Any,
    compression: str | None = "AUTO",
    reader_func: Callable[[Dataset], Dataset] | None = None,
    shard_func: Callable[..., Any] | None = None,
) -> Callable[[Dataset], Dataset]:
    """`Dataset.snapshot`, for `Dataset.apply`."""
    return lambda dataset: snapshot(dataset, path, compression, reader_func, shard_func)
