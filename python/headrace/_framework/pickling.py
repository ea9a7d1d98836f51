"""Pickling the tensors that hold datasets and tables, and so the objects that own them."""

from __future__ import annotations

import io
import pickle
from typing import Any

from headrace import _core
from headrace._framework import extras, moved, reads
from headrace._framework.convert import from_value
from headrace._framework.hooks import Hook
from headrace._framework.tensor import Tensor

take_identity = Hook()  # Of a callback, from everything that decides what it does.


def dump_code(value: Any, purpose: str) -> bytes:
    """A pickle that may hold lambdas, and the functions and classes of a script."""
    pickled: bytes = extras.require("cloudpickle", "pickle", purpose).dumps(value)
    return pickled


def reduce_handle(value: _core.Value, noted: reads.Reads) -> tuple[Any, ...]:
    graph, callbacks = _core.pack(value)
    code = dump_code(callbacks, "Pickling a dataset that calls Python") if any(callbacks) else pickle.dumps(callbacks)
    return load_handle, (graph, code, *noted)


def _load_callback(run: Any, identity: Any, takes_numpy: bool) -> _core.Value:
    if callable(identity):
        # A pickle of format 1 has no identity, but a closure over what one is taken from.
        identity = take_identity.call(identity.__closure__[0].cell_contents)
    return _core.callback(run, identity, takes_numpy)


# Pickles refer to this function by name.
def load_handle(graph: bytes, code: bytes, *noted: reads.Read) -> Tensor:
    callbacks = [arguments and _load_callback(*arguments) for arguments in moved.Unpickler(io.BytesIO(code)).load()]
    return from_value(_core.unpack(graph, callbacks))._with_reads(dict.fromkeys(noted))
