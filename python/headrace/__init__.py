"""TensorFlow's tf.data without TensorFlow. Write `import headrace as tf`."""

# This import may take no longer than NumPy's own, so modules import what they rarely need where they use it.

from typing import TYPE_CHECKING as _TYPE_CHECKING

from headrace import (
    audio as audio,
    autograph as autograph,
    bitwise as bitwise,
    compat as compat,
    config as config,
    data as data,
    debugging as debugging,
    distribute as distribute,
    dtypes as dtypes,
    errors as errors,
    experimental as experimental,
    image as image,
    io as io,
    linalg as linalg,
    lookup as lookup,
    math as math,
    nest as nest,
    nn as nn,
    ragged as ragged,
    random as random,
    raw_ops as raw_ops,
    saved_model as saved_model,
    sets as sets,
    signal as signal,
    sparse as sparse,
    strings as strings,
    summary as summary,
    test as test,
    train as train,
)
from headrace._compat.logs import get_logger as get_logger
from headrace._compat.stand_in import stand_in as stand_in
from headrace._data.optional import OptionalSpec as OptionalSpec
from headrace._framework import unsupported as _unsupported
from headrace._framework.context import executing_eagerly as executing_eagerly
from headrace._framework.convert import constant as constant, convert_to_tensor as convert_to_tensor
from headrace._framework.dtypes import (
    DType as DType,
    as_dtype as as_dtype,
    bfloat16 as bfloat16,
    bool as bool,
    complex64 as complex64,
    complex128 as complex128,
    double as double,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    half as half,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    resource as resource,
    string as string,
    uint8 as uint8,
    uint16 as uint16,
    uint32 as uint32,
    uint64 as uint64,
    variant as variant,
)
from headrace._framework.specs import (
    TensorSpec as TensorSpec,
    TypeSpec as TypeSpec,
    type_spec_from_value as type_spec_from_value,
)
from headrace._framework.tensor import Tensor as Tensor, get_static_value as get_static_value, is_tensor as is_tensor
from headrace._framework.tensor_shape import TensorShape as TensorShape
from headrace._ops.array.top_level import *
from headrace._ops.control.top_level import *
from headrace._ops.math.top_level import *
from headrace._ops.ragged.top_level import *
from headrace._ops.sparse.top_level import *
from headrace._ops.strings.top_level import *

if _TYPE_CHECKING:
    from headrace import text as text

GradientTape = _unsupported.placeholder("GradientTape")
Graph = _unsupported.placeholder("Graph")
IndexedSlices = _unsupported.placeholder("IndexedSlices")
IndexedSlicesSpec = _unsupported.placeholder("IndexedSlicesSpec")
Operation = _unsupported.placeholder("Operation")

__version__ = "0.1.0"
_unsupported.explain_missing_names(__name__, lazy=["text", "tfds"])
