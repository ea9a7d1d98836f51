"""Element types."""

from headrace._framework import unsupported as _unsupported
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
from headrace._ops.math.casts import cast, complex, saturate_cast

__getattr__ = _unsupported.module_getattr(__name__)
