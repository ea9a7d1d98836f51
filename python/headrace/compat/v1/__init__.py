"""The API as TensorFlow 1 spelled it, without sessions, placeholders or variables."""

import headrace as _tf
from headrace import __version__
from headrace._compat import spelling as _spelling, v1_ops as _ops
from headrace._compat.spelling import respelled as _respelled
from headrace._compat.v1_ops import (
    batch_gather as batch_gather,
    cond as cond,
    constant as constant,
    convert_to_tensor_or_sparse_tensor as convert_to_tensor_or_sparse_tensor,
    div as div,
    name_scope as name_scope,
    placeholder_with_default as placeholder_with_default,
    setdiff1d as setdiff1d,
    sparse_to_dense as sparse_to_dense,
    tables_initializer as tables_initializer,
    variable_scope as variable_scope,
    where as where,
    while_loop as while_loop,
)
from headrace._compat.versions import (
    dimension_at_index as dimension_at_index,
    dimension_value as dimension_value,
    enable_eager_execution as enable_eager_execution,
    enable_v2_behavior as enable_v2_behavior,
)
from headrace._framework import unsupported as _unsupported
from headrace._ops.strings.v1 import string_split as string_split
from headrace.compat.v1 import (
    data as data,
    debugging as debugging,
    distributions as distributions,
    estimator as estimator,
    gfile as gfile,
    image as image,
    io as io,
    linalg as linalg,
    logging as logging,
    manip as manip,
    math as math,
    nn as nn,
    python_io as python_io,
    random as random,
    sparse as sparse,
    spectral as spectral,
    strings as strings,
    summary as summary,
)
from headrace.compat.v1.debugging import (
    assert_equal as assert_equal,
    assert_greater as assert_greater,
    assert_greater_equal as assert_greater_equal,
    assert_integer as assert_integer,
    assert_less as assert_less,
    assert_less_equal as assert_less_equal,
    assert_near as assert_near,
    assert_negative as assert_negative,
    assert_non_negative as assert_non_negative,
    assert_non_positive as assert_non_positive,
    assert_none_equal as assert_none_equal,
    assert_positive as assert_positive,
    assert_rank as assert_rank,
    assert_rank_at_least as assert_rank_at_least,
    assert_rank_in as assert_rank_in,
    assert_scalar as assert_scalar,
    assert_type as assert_type,
    check_numerics as check_numerics,
    is_numeric_tensor as is_numeric_tensor,
)
from headrace.compat.v1.image import extract_image_patches as extract_image_patches, random_crop as random_crop
from headrace.compat.v1.io import (
    FixedLenFeature as FixedLenFeature,
    FixedLenSequenceFeature as FixedLenSequenceFeature,
    SparseFeature as SparseFeature,
    VarLenFeature as VarLenFeature,
    decode_base64 as decode_base64,
    decode_compressed as decode_compressed,
    decode_csv as decode_csv,
    decode_raw as decode_raw,
    encode_base64 as encode_base64,
    matching_files as matching_files,
    parse_example as parse_example,
    parse_single_example as parse_single_example,
    parse_single_sequence_example as parse_single_sequence_example,
    parse_tensor as parse_tensor,
    read_file as read_file,
    serialize_tensor as serialize_tensor,
    write_file as write_file,
)
from headrace.compat.v1.linalg import (
    global_norm as global_norm,
    matrix_transpose as matrix_transpose,
    norm as norm,
    trace as trace,
)
from headrace.compat.v1.manip import gather_nd as gather_nd
from headrace.compat.v1.math import (
    accumulate_n as accumulate_n,
    angle as angle,
    argmax as argmax,
    argmin as argmin,
    bincount as bincount,
    ceil as ceil,
    confusion_matrix as confusion_matrix,
    conj as conj,
    count_nonzero as count_nonzero,
    cumprod as cumprod,
    digamma as digamma,
    erf as erf,
    erfc as erfc,
    expm1 as expm1,
    floordiv as floordiv,
    floormod as floormod,
    igamma as igamma,
    igammac as igammac,
    imag as imag,
    invert_permutation as invert_permutation,
    is_finite as is_finite,
    is_inf as is_inf,
    is_nan as is_nan,
    is_non_decreasing as is_non_decreasing,
    is_strictly_increasing as is_strictly_increasing,
    lbeta as lbeta,
    lgamma as lgamma,
    log as log,
    log1p as log1p,
    log_sigmoid as log_sigmoid,
    logical_xor as logical_xor,
    mod as mod,
    real as real,
    reciprocal as reciprocal,
    reduce_all as reduce_all,
    reduce_any as reduce_any,
    reduce_logsumexp as reduce_logsumexp,
    reduce_max as reduce_max,
    reduce_mean as reduce_mean,
    reduce_min as reduce_min,
    reduce_prod as reduce_prod,
    reduce_sum as reduce_sum,
    rint as rint,
    rsqrt as rsqrt,
    segment_max as segment_max,
    segment_mean as segment_mean,
    segment_min as segment_min,
    segment_prod as segment_prod,
    segment_sum as segment_sum,
    squared_difference as squared_difference,
    unsorted_segment_max as unsorted_segment_max,
    unsorted_segment_mean as unsorted_segment_mean,
    unsorted_segment_min as unsorted_segment_min,
    unsorted_segment_prod as unsorted_segment_prod,
    unsorted_segment_sqrt_n as unsorted_segment_sqrt_n,
    unsorted_segment_sum as unsorted_segment_sum,
)
from headrace.compat.v1.random import multinomial as multinomial, set_random_seed as set_random_seed
from headrace.compat.v1.spectral import (
    fft as fft,
    fft2d as fft2d,
    fft3d as fft3d,
    ifft as ifft,
    ifft2d as ifft2d,
    ifft3d as ifft3d,
)
from headrace.compat.v1.strings import reduce_join as reduce_join, regex_replace as regex_replace, substr as substr
from headrace.errors import OpError as OpError

VERSION = __version__

GraphDef = _unsupported.placeholder("compat.v1.GraphDef")
Summary = _unsupported.placeholder("compat.v1.Summary")
SummaryMetadata = _unsupported.placeholder("compat.v1.SummaryMetadata")

# The same functions under other names.
Print = _ops.print_and_return
batch_to_space_nd = _tf.batch_to_space
cholesky = linalg.cholesky
cross = linalg.cross
depth_to_space = nn.depth_to_space
space_to_depth = nn.space_to_depth
diag = linalg.tensor_diag
diag_part = linalg.tensor_diag_part
div_no_nan = math.divide_no_nan
floor_div = floordiv
lin_space = _tf.linspace
matrix_band_part = linalg.band_part
matrix_determinant = linalg.det
matrix_diag = linalg.diag
matrix_diag_part = linalg.diag_part
matrix_inverse = linalg.inv
matrix_set_diag = linalg.set_diag
matrix_solve = linalg.solve
py_func = _tf.numpy_function
random_gamma = random.gamma
random_normal = random.normal
random_poisson = random.poisson
random_shuffle = random.shuffle
random_uniform = random.uniform
reverse_v2 = _tf.reverse
sparse_add = sparse.add
sparse_concat = sparse.concat
sparse_fill_empty_rows = sparse.fill_empty_rows
sparse_maximum = sparse.maximum
sparse_minimum = sparse.minimum
sparse_reduce_max = sparse.reduce_max
sparse_reduce_sum = sparse.reduce_sum
sparse_reorder = sparse.reorder
sparse_reset_shape = sparse.reset_shape
sparse_reshape = sparse.reshape
sparse_retain = sparse.retain
sparse_segment_mean = sparse.segment_mean
sparse_segment_sqrt_n = sparse.segment_sqrt_n
sparse_segment_sum = sparse.segment_sum
sparse_slice = sparse.slice
sparse_softmax = sparse.softmax
sparse_split = sparse.split
sparse_tensor_dense_matmul = sparse.matmul
sparse_tensor_to_dense = sparse.to_dense
sparse_to_indicator = sparse.to_indicator
sparse_transpose = sparse.transpose
string_join = strings.join
string_strip = strings.strip
string_to_hash_bucket = strings.to_hash_bucket
string_to_hash_bucket_fast = strings.to_hash_bucket_fast
string_to_hash_bucket_strong = strings.to_hash_bucket_strong
string_to_number = strings.to_number
tensor_scatter_add = _tf.tensor_scatter_nd_add
tensor_scatter_sub = _tf.tensor_scatter_nd_sub
tensor_scatter_update = _tf.tensor_scatter_nd_update
truncated_normal = random.truncated_normal
verify_tensor_all_finite = debugging.assert_all_finite
where_v2 = _tf.where

to_bfloat16 = _ops.cast_to(_tf.bfloat16)
to_complex64 = _ops.cast_to(_tf.complex64)
to_complex128 = _ops.cast_to(_tf.complex128)
to_double = _ops.cast_to(_tf.float64)
to_float = _ops.cast_to(_tf.float32)
to_int32 = _ops.cast_to(_tf.int32)
to_int64 = _ops.cast_to(_tf.int64)

# Those whose parameters have since been reordered or renamed.
arg_max = _respelled(_tf.argmax, "input dimension output_type name", dimension="axis")
arg_min = _respelled(_tf.argmin, "input dimension output_type name", dimension="axis")
boolean_mask = _respelled(_tf.boolean_mask, "tensor mask name axis")
convert_to_tensor = _respelled(
    _tf.convert_to_tensor, "value dtype name preferred_dtype dtype_hint", preferred_dtype="dtype_hint"
)
expand_dims = _respelled(_tf.expand_dims, "input axis name dim", dim="axis")
gather = _respelled(_tf.gather, "params indices validate_indices name axis batch_dims")
ones_like = _respelled(_tf.ones_like, "tensor dtype name optimize", tensor="input", optimize=None)
pad = _respelled(_tf.pad, "tensor paddings mode name constant_values")
reverse_sequence = _respelled(
    _tf.reverse_sequence,
    "input seq_lengths seq_axis batch_axis name seq_dim batch_dim",
    seq_dim="seq_axis",
    batch_dim="batch_axis",
)
shape = _respelled(_tf.shape, "input name out_type")
size = _respelled(_tf.size, "input name out_type")
squeeze = _respelled(_tf.squeeze, "input axis name squeeze_dims", squeeze_dims="axis")
transpose = _respelled(_tf.transpose, "a perm name conjugate")
zeros_like = _respelled(_tf.zeros_like, "tensor dtype name optimize", tensor="input", optimize=None)

# The two that are left out took a single block size, and in another position.
_spelling.inherit(__name__, _tf, without=("batch_to_space", "space_to_batch"))
_spelling.expose_submodules(__name__)
__getattr__ = _unsupported.module_getattr(__name__)
