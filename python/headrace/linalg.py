"""Linear algebra on the matrices in the last two axes."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.array.constructors import eye
from headrace._ops.math.decompositions import (
    cholesky,
    cholesky_solve,
    det,
    eigh,
    eigvalsh,
    inv,
    logdet,
    lstsq,
    matrix_rank,
    pinv,
    slogdet,
    solve,
    svd,
    triangular_solve,
)
from headrace._ops.math.matrices import (
    adjoint,
    band_part,
    cross,
    diag,
    diag_part,
    matrix_transpose,
    norm,
    normalize,
    set_diag,
    tensor_diag,
    tensor_diag_part,
    trace,
)
from headrace._ops.math.products import einsum, matmul, matvec, tensordot
from headrace._ops.math.reductions import global_norm, l2_normalize

__getattr__ = _unsupported.module_getattr(__name__)
