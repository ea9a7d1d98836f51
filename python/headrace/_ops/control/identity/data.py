"""Arrays, tables and open files. Small ones count in full, and large ones by their file or by a sample.

Libraries are recognised by the names of their classes, so that none is imported for this.
"""

from __future__ import annotations

import gc
import io
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from headrace import _core
from headrace._framework import dtypes
from headrace._ops.control.identity import files, seeds
from headrace._ops.control.identity.digest import BYTES_PER_STEP, Digest, Unidentifiable, windows

if TYPE_CHECKING:
    from headrace._ops.control.identity.values import Values

# Adds a value, in about the given number of steps.
Reader = Callable[["Values", Any, int], None]

_SAMPLE_BYTES = 1 << 20
_PRIVATE_MAP_SAMPLE = 16


def _add_mapped(digest: Digest, address: int) -> files.Place | None:
    if (place := digest.files.mapped_at(address)) is not None:
        digest.file(place.path)
        digest.text(place.offset)
    return place


def _owns_its_memory(array: Any) -> bool:
    while isinstance(array, np.ndarray) and array.base is not None:
        array = array.base
    return isinstance(array, (np.ndarray, bytes))


def _array(values: Values, value: Any, steps: int) -> None:
    digest, array = values.digest, np.ndarray.view(value, np.ndarray)
    digest.text(str(array.dtype), array.shape)
    if (attributes := getattr(value, "__dict__", None)) and not isinstance(value, np.memmap):
        values.add(attributes, steps)  # Such as a mask.
    if not array.size or not array.itemsize:
        return
    allowed = steps * BYTES_PER_STEP // array.itemsize
    if not _owns_its_memory(array) and (place := _add_mapped(digest, array.ctypes.data)):
        digest.text(array.strides)
        if not place.may_differ:
            return
        allowed = min(allowed, _PRIVATE_MAP_SAMPLE) if array.nbytes > _SAMPLE_BYTES else allowed
    if array.dtype.names:  # The padding between fields is arbitrary.
        values.add([array[name] for name in array.dtype.names], steps)
        return
    flat = array.reshape(-1) if array.ndim == 1 or array.flags.c_contiguous else array.flat
    if array.dtype.hasobject or array.dtype.kind in "UT":
        values.add_items(array.size, lambda window: flat[window].tolist(), steps)
        return
    if isinstance(flat, np.flatiter):
        allowed = min(allowed, steps * BYTES_PER_STEP // 8)
    if array.size > allowed:
        allowed = min(allowed, _SAMPLE_BYTES // array.itemsize)
    for window in windows(array.size, allowed):
        digest.raw(flat[window].tobytes())


def _buffer(values: Values, value: Any, steps: int) -> None:
    _array(values, np.asarray(memoryview(value)), steps)


def _ufunc(values: Values, value: Any, steps: int) -> None:
    """One from np.frompyfunc shows its function only to the collector."""
    is_made = value.__name__.endswith("(vectorized)")
    values.add((value.__name__, list(filter(callable, gc.get_referents(value))) if is_made else None), steps)


def _sampled_on_device(values: Values, tensor: Any, fetch: Callable[[Any], Any], steps: int) -> None:
    size = int(np.prod(tensor.shape))
    places = np.linspace(0, size - 1, min(size, steps * 8)).astype(np.int64)
    _array(values, fetch(tensor[np.unravel_index(places, tensor.shape)] if tensor.ndim and size else tensor), steps)


def _torch_tensor(values: Values, value: Any, steps: int) -> None:
    import torch

    values.digest.text(str(value.dtype), tuple(value.shape))
    tensor = value.detach()
    if tensor.is_meta:
        return
    if tensor.is_sparse:
        values.add((tensor._indices(), tensor._values()), steps)
        return
    if tensor.is_floating_point():  # NumPy lacks some of these types.
        tensor = tensor.view({1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[tensor.element_size()])
    if tensor.device.type == "cpu":
        _array(values, tensor.numpy(), steps)
    else:
        _sampled_on_device(values, tensor, lambda sample: sample.cpu().numpy(), steps)


def _jax_array(values: Values, value: Any, steps: int) -> None:
    import jax

    values.digest.text(str(value.dtype), value.shape)
    if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    if value.nbytes <= _SAMPLE_BYTES or [device.platform for device in value.devices()] == ["cpu"]:
        _array(values, np.asarray(value), steps)
    else:
        _sampled_on_device(values, value, np.asarray, steps)


def _tensor(values: Values, value: Any, steps: int) -> None:
    if not value._is_eager:
        raise Unidentifiable("a tensor of a function that is being traced")
    if value.dtype not in (dtypes.variant, dtypes.resource):
        is_shared = value.dtype not in (dtypes.string, dtypes.bfloat16) and value.dtype._kind != "V"
        values.add(np.from_dlpack(value) if is_shared else value.numpy(), steps)
        return
    graph, callbacks = _core.pack(value._handle)
    identities = [arguments[1] for arguments in callbacks if arguments]
    values.add((graph, [identity.parts for identity in identities]), steps)
    if any(identity.doubt for identity in identities):
        raise Unidentifiable("a dataset with a Python function that cannot be identified")


def _arrow_column(values: Values, value: Any, steps: int) -> None:
    """By its values, since the buffers of equal columns differ under nulls and in their chunks."""
    digest, size = values.digest, len(value)
    digest.text(str(value.type), size)
    if not size:
        return
    count = getattr(value, "num_chunks", 1)
    chunks = [
        value.chunk(index) if hasattr(value, "chunk") else value
        for window in windows(count, steps // 32)
        for index in range(count)[window]
    ]
    largest = [max(filter(None, chunk.buffers()), key=len, default=None) for chunk in chunks]
    if all(buffer is not None and digest.files.mapped_at(buffer.address) for buffer in largest):
        for chunk, buffer in zip(chunks, filter(None, largest)):
            _add_mapped(digest, buffer.address)
            digest.text(chunk.offset, len(chunk))
            digest.budget.spend(16)
        return
    row_steps = 1 + sum(chunk.nbytes for chunk in chunks) // max(1, sum(map(len, chunks))) // 16
    for window in windows(size, steps // row_steps, 64):
        rows = value[window].to_pylist()
        digest.text(rows)
        digest.budget.spend(len(rows) * row_steps)


def _arrow_table(values: Values, value: Any, steps: int) -> None:
    values.add((value.schema.names, value.columns), steps // min(max(value.num_columns // 2, 1), 32))


def _hugging_face_dataset(values: Values, value: Any, steps: int) -> None:
    """Its own fingerprint is random if a function that made it could not be hashed."""
    indices = value._indices and value._indices.table
    values.add((value.data.table, indices, repr(value.features), value.format), steps)


def _hugging_face_tokenizer(values: Values, value: Any, steps: int) -> None:
    """Each call sets the backend's truncation and padding, which its JSON has before the tokens."""
    state = {name: each for name, each in vars(value).items() if name not in ("cache", "deprecation_warnings")}
    if hasattr(backend := state.get("_tokenizer"), "to_str"):
        text = backend.to_str()  # type: ignore[union-attr]
        state["_tokenizer"] = text[max(text.find('"added_tokens"'), 0) :]
    values.add(dict(sorted(state.items())), steps)


def _hdf5(values: Values, value: Any, steps: int) -> None:
    if not value:
        return
    values.digest.text(value.name)
    if value.file.driver in ("core", "fileobj"):
        raise Unidentifiable("an HDF5 file that is not on disk")
    values.digest.file(os.path.abspath(value.file.filename))


def _open_file(values: Values, value: Any, steps: int) -> None:
    """What is written to, such as a log, does not count. Nor does a position, which calls move."""
    if value.closed or not value.readable() or "a" in str(getattr(value, "mode", "")):
        return
    if isinstance(value, (io.BytesIO, io.StringIO)):
        values.add(value.getvalue(), steps)
    elif files.has_lasting_name(path := os.readlink(f"/proc/self/fd/{value.fileno()}")):
        values.digest.file(path)
    else:
        values.digest.contents(files.contents(value.fileno()))


def _as(simpler: Callable[[Any], Any]) -> Reader:
    return lambda values, value, steps: values.add(simpler(value), steps)


def _elsewhere(values: Values, value: Any, steps: int) -> None:
    """Pickling one of these would keep what it refers to alive, and tell nothing about it."""
    raise Unidentifiable(f"a {type(value).__name__}, whose data is in another process")


# By the package and the name of a class or of one of its bases.
READERS: dict[str, Reader] = {
    "numpy.ndarray": _array,
    "numpy.generic": lambda values, value, steps: _array(values, np.asarray(value), steps),
    "numpy.ufunc": _ufunc,
    "numpy.dtype": _as(str),
    "numpy.vectorize": _as(lambda value: (value.pyfunc, value.otypes, value.signature, value.excluded)),
    "numpy.NpzFile": _as(lambda value: value.zip and value.zip.fp),
    **dict.fromkeys(["builtins.bytearray", "builtins.memoryview", "array.array", "mmap.mmap"], _buffer),
    "multiprocessing.Synchronized": _as(lambda value: None),  # One number, such as a count of calls.
    "multiprocessing.SynchronizedArray": _as(lambda value: memoryview(value.get_obj())),
    "multiprocessing.SharedMemory": _as(lambda value: value.buf),
    **dict.fromkeys(["_io._IOBase", "pyarrow.NativeFile"], _open_file),
    "zipfile.ZipFile": _as(lambda value: value.fp),
    "tarfile.TarFile": _as(lambda value: value.fileobj),
    "tempfile._TemporaryFileWrapper": _as(lambda value: value.file),
    "torch.Tensor": _torch_tensor,
    **dict.fromkeys(["jax.Array", "jaxlib.ArrayImpl", "jax.PRNGKeyArray"], _jax_array),
    "headrace.Tensor": _tensor,
    "headrace.Function": _as(lambda value: (value.python_function, value.input_signature)),
    **dict.fromkeys(["pyarrow.Array", "pyarrow.ChunkedArray"], _arrow_column),
    **dict.fromkeys(["pyarrow.Table", "pyarrow.RecordBatch"], _arrow_table),
    "pyarrow.Buffer": _buffer,
    "pandas.ArrowExtensionArray": _as(lambda value: value.__arrow_array__()),
    "datasets.Dataset": _hugging_face_dataset,
    "datasets.Table": _as(lambda value: value.table),
    "transformers.PreTrainedTokenizerBase": _hugging_face_tokenizer,
    "keras.Tracker": _as(lambda value: None),  # The addresses of a layer's parts.
    # Their configurations have a seed only if one was given.
    **dict.fromkeys(["keras.RandomInitializer", "keras.SeedGenerator"], _as(lambda value: value.get_config())),
    "h5py.HLObject": _hdf5,
    **dict.fromkeys(
        ["random.Random", "numpy.Generator", "numpy.RandomState", "numpy.BitGenerator", "torch.Generator"],
        _as(seeds.seed_of),
    ),
    **dict.fromkeys(["ray.ActorHandle", "ray.ObjectRef", "multiprocessing.BaseProxy"], _elsewhere),
}
