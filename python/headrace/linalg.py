"""Linear algebra on the matrices in the last two axes."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.array.constructors import eye as eye
from headrace._ops.math.decompositions import (
    cholesky as cholesky,
    cholesky_solve as cholesky_solve,
    det as det,
    eigh as eigh,
    eigvalsh as eigvalsh,
    inv as inv,
    logdet as logdet,
    lstsq as lstsq,
    matrix_rank as matrix_rank,
    pinv as pinv,
    slogdet as slogdet,
    solve as solve,
    svd as svd,
    triangular_solve as triangular_solve,
)
from headrace._ops.math.eliminations import lu as lu, qr as qr
from headrace._ops.math.matrices import (
    adjoint as adjoint,
    band_part as band_part,
    cross as cross,
    diag as diag,
    diag_part as diag_part,
    matrix_transpose as matrix_transpose,
    norm as norm,
    normalize as normalize,
    set_diag as set_diag,
    tensor_diag as tensor_diag,
    tensor_diag_part as tensor_diag_part,
    trace as trace,
)
from headrace._ops.math.products import einsum as einsum, matmul as matmul, matvec as matvec, tensordot as tensordot
from headrace._ops.math.reductions import global_norm as global_norm, l2_normalize as l2_normalize

_unsupported.explain_missing_names(__name__)
