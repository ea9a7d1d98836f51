"""The extension module. Dtypes are their numbers, and a shape of unknown rank is None."""

from collections.abc import Callable, Sequence
from typing import Any

_Shape = tuple[int | None, ...] | None

class Spec:
    """What is known of a tensor. `element` describes the elements of a dataset that it holds."""

    def __init__(self, dtype: int, shape: _Shape, element: Sequence[Spec] | None, /) -> None: ...
    dtype: int
    shape: _Shape
    element: list[Spec] | None

class Value:
    """A tensor's contents."""

    def __init__(self, array: Any, dtype: int, /) -> None: ...
    @staticmethod
    def borrow(array: Any, dtype: int, /) -> Value: ...
    dtype: int
    shape: tuple[int, ...]
    spec: Spec
    def numpy(self) -> Any: ...

class Buffer:
    """A base that makes `__buffer__` work on Python 3.11 too."""

class Output:
    """A tensor in a graph."""

    dtype: int
    shape: _Shape
    spec: Spec
    constant: Value | None
    ints: list[int | None] | None  # The known entries of an integer scalar or vector.
    op: str

class Node: ...
class Function: ...

class Op:
    def __init__(self, name: str, /) -> None: ...
    # Per argument: its name, its fixed dtype or 0, its type attribute, and whether it is a list.
    inputs: list[tuple[str, int, str, bool]]
    outputs: list[tuple[str, int, str, bool]]
    # Per attribute: its kind, whether it is a list, a mask of allowed dtypes, and a default dtype or 0.
    attrs: dict[str, tuple[str, bool, int, int]]
    is_elementwise: bool
    is_random: bool
    interleaves: bool
    repeats: bool
    zips: bool
    def trace(
        self, inputs: list[Output], sizes: list[int], attrs: dict[str, Any], location: str, /
    ) -> tuple[list[list[Output]], Node | None]:
        """Makes a node. Returns its outputs by argument, and the node if it has a side effect."""
    def execute(
        self, inputs: list[Value], sizes: list[int], attrs: dict[str, Any], location: str, position: int, /
    ) -> list[list[Value]]:
        """Runs the op now. `position` keys its random draws."""

def constant(value: Value, /) -> Output: ...
def parameter(spec: Spec, /) -> Output: ...
def op_names() -> list[str]: ...
def next_sequence() -> int: ...
def close_function(
    name: str,
    parameters: list[Output],
    results: list[Output],
    effects: list[Node],
    first_sequence: int,
    captures: list[Output],
    /,
) -> tuple[Function, list[Output]]:
    """See Function::Close."""

# Callbacks

def anchors(value: Value, /) -> list[object]:
    """An object for each callback within the value, through which Python's collector sees what the callback holds.

    Whatever holds the value must hold these too. A callback fails once the collector has found its anchor unreachable.
    """

def callback(function: Callable[..., Any], identity: Any, takes_numpy: bool, /) -> Value:
    """A resource for the ops that call Python. `identity` is as UserCode in kernels/data/hash_utils.h.

    It has the attributes `parts` and `doubt`, which are read at once, and the method `of_format_1`.

    `function` takes arrays or Values. It returns a list of Values and of contiguous arrays of the
    right dtypes, or for a generator an iterator over such lists.
    """

# Interchange

def export_array(value: Value, copy: bool | None, /) -> Any:
    """An object with `__dlpack__`, over the value's own memory unless another tensor shares that."""

def pack(value: Value, /) -> tuple[bytes, list[tuple[Any, ...] | None]]:
    """A graph that computes the value, and the arguments of `callback` for each of its callbacks."""

def unpack(graph: bytes, callbacks: list[Value | None], /) -> Value: ...

# See kernels/data/sharding/share.h.
def share(
    dataset: Value, rank: int, world_size: int, worker: int, workers: int, lanes: int | None, seed: int, caches: bool, /
) -> Value: ...
def in_epoch(share: Value, epoch: int, /) -> Value: ...
def ranks_in_job() -> int: ...
def is_divided(dataset: Value, rank: int, world_size: int, /) -> bool: ...
def count_parts(dataset: Value, /) -> int: ...
def batch_size(dataset: Value, /) -> int: ...
def format_1_share(dataset: Value, count: int, index: int, /) -> Value: ...
def keep_format_1(dataset: Value, /) -> None: ...
def has_format_1(dataset: Value, /) -> bool: ...
def fixed_seeds(dataset: Value, /) -> list[int]: ...
def restored_seeds(dataset: Value, /) -> list[tuple[int, int]]: ...
def seeds_before_cuts(share: Value, /) -> list[int]: ...
def note_selection(selection: Value, is_take: bool, /) -> str: ...

# Limits

def limits() -> dict[str, int]: ...
def set_limit(name: str, value: int, /) -> None: ...

# Files

class ReadableFile:
    size: int  # -1 if it has none.
    def read(self, offset: int, size: int, /) -> bytes: ...

class WritableFile:
    def append(self, data: bytes, /) -> None: ...
    def close(self) -> None: ...

def open_for_reading(path: bytes, /) -> ReadableFile: ...
def open_for_writing(path: bytes, /) -> WritableFile: ...
def write_file_atomically(path: bytes, contents: bytes, /) -> None: ...
def stat(path: bytes, /) -> tuple[int, int, bool]:
    """The size, the time of the last change in nanoseconds, and whether it is a directory."""

def list_directory(path: bytes, /) -> list[bytes]: ...
def find_data_files(names: list[bytes], suffixes: list[bytes], /) -> list[bytes]: ...
def path_below(folder: bytes, name: bytes, /) -> bytes: ...
def match_files(pattern: bytes, /) -> list[bytes]: ...
def check_still_wanted() -> None:
    """Raises if the pipeline for which this thread waits has been cancelled."""

class InputStream:
    def read(self, size: int, /) -> bytes:
        """At most so many bytes, and none only at the end."""

def open_stream(path: bytes, compression_type: bytes | None, /) -> InputStream:
    """With None, the file's first bytes show how it is compressed."""

def compression_hint(head: bytes, /) -> bytes:
    """If a file that starts so is compressed, a sentence about that, after ". "."""

class ZstdEncoder:
    def __init__(self, level: int, /) -> None: ...
    def compress(self, data: bytes, /) -> bytes: ...
    def flush(self, finishes: bool, /) -> bytes: ...

def frame_record(record: bytes, /) -> bytes:
    """The record with the length and checksums that it has in a TFRecord file."""

# Datasets

class Report:
    def format(self, format: str, /) -> bytes: ...

class Iterator:
    """A running pipeline. After Ctrl-C or a lack of memory, it starts again at the same position.

    `pack` makes an element of a tuple of arrays, or without `as_numpy` of Values; None takes the only array. If it
    raises, the element comes again. `check` runs before each element, and may refuse by raising.
    """

    def __init__(
        self,
        dataset: Value,
        pack: Callable[[tuple[Any, ...]], Any] | None,
        as_numpy: bool,
        check: Callable[[], None] | None,
        /,
    ) -> None: ...
    def __next__(self) -> Any: ...
    def _save(self) -> bytes: ...
    def _restore(
        self, checkpoints: list[bytes], check_files: bool, paths: bool, functions: bool, weights: bool, /
    ) -> None: ...
    def _restored_seeds(self) -> list[tuple[int, int]]:
        """Each seed that was chosen for the user, as written and as restored. An op's two are neighbours."""

    def _tuned_values(self) -> dict[str, int]: ...
    def _report(self) -> Report: ...
    def _latencies(self) -> dict[str, tuple[list[int], int]]:
        """By tag, the counts of a histogram's buckets and its total in nanoseconds."""

def serialize_options(json: str, /) -> bytes: ...
def read_options(dataset: Output, /) -> str: ...
def set_op_determinism(enabled: bool, /) -> None: ...
def pass_names() -> list[str]: ...
def load_graph(graph_def: bytes, /) -> Value: ...
def store_graph(dataset: Value, /) -> bytes: ...
def optimize_graph(graph_def: bytes, passes: list[str], settings: list[str], /) -> bytes: ...
def rewrite(dataset: Value, passes: list[str], settings: list[str], /) -> Value: ...
def fingerprint(dataset: Value, /) -> int: ...
def explain(dataset: Value, graphviz: bool, /) -> str: ...
def main(arguments: list[bytes], /) -> int: ...
def count_delegated_cpu(nanos: int, /) -> None: ...
def metadata_with_name(name: str, /) -> bytes: ...
