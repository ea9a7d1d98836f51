"""TensorFlow's tf.data without TensorFlow. Write `import headrace as tf`."""

from headrace import (
    audio,
    autograph,
    bitwise,
    compat,
    config,
    data,
    debugging,
    distribute,
    dtypes,
    errors,
    experimental,
    image,
    io,
    linalg,
    lookup,
    math,
    nest,
    nn,
    ragged,
    random,
    raw_ops,
    sets,
    signal,
    sparse,
    strings,
    train,
)
from headrace._compat.logs import get_logger
from headrace._data.optional import OptionalSpec
from headrace._framework import unsupported as _unsupported
from headrace._framework.context import executing_eagerly
from headrace._framework.convert import constant, convert_to_tensor
from headrace._framework.dtypes import (
    DType,
    as_dtype,
    bfloat16,
    bool,
    complex64,
    complex128,
    double,
    float16,
    float32,
    float64,
    half,
    int8,
    int16,
    int32,
    int64,
    resource,
    string,
    uint8,
    uint16,
    uint32,
    uint64,
    variant,
)
from headrace._framework.specs import TensorSpec, TypeSpec, type_spec_from_value
from headrace._framework.tensor import Tensor, get_static_value, is_tensor
from headrace._framework.tensor_shape import TensorShape
from headrace._ops.array.top_level import *
from headrace._ops.control.top_level import *
from headrace._ops.math.top_level import *
from headrace._ops.ragged.top_level import *
from headrace._ops.sparse.top_level import *
from headrace._ops.strings.top_level import *

__version__ = "0.1.0"
__getattr__ = _unsupported.module_getattr(__name__)
