"""Functions of scipy, each imported at its first call.

Every command and serving process loads all the strategies, and scipy would triple that time.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = [
    "KDTree",
    "LinearOperator",
    "betainc",
    "cg",
    "coo_array",
    "csr_array",
    "expit",
    "gammaln",
    "linear_sum_assignment",
    "log_expit",
    "logit",
    "minimize",
    "ndtr",
    "stdtr",
    "stdtrit",
]


def _deferred(module: str, name: str) -> Callable[..., Any]:
    load = cache(lambda: getattr(import_module(module), name))
    return lambda *args, **named: load()(*args, **named)


if TYPE_CHECKING:
    from scipy.optimize import linear_sum_assignment, minimize
    from scipy.sparse import coo_array, csr_array
    from scipy.sparse.linalg import LinearOperator, cg
    from scipy.spatial import KDTree
    from scipy.special import (
        betainc,
        expit,
        gammaln,
        log_expit,
        logit,
        ndtr,
        stdtr,
        stdtrit,
    )
else:
    linear_sum_assignment = _deferred("scipy.optimize", "linear_sum_assignment")
    minimize = _deferred("scipy.optimize", "minimize")
    coo_array = _deferred("scipy.sparse", "coo_array")
    csr_array = _deferred("scipy.sparse", "csr_array")
    LinearOperator = _deferred("scipy.sparse.linalg", "LinearOperator")
    cg = _deferred("scipy.sparse.linalg", "cg")
    KDTree = _deferred("scipy.spatial", "KDTree")
    betainc = _deferred("scipy.special", "betainc")
    expit = _deferred("scipy.special", "expit")
    gammaln = _deferred("scipy.special", "gammaln")
    log_expit = _deferred("scipy.special", "log_expit")
    logit = _deferred("scipy.special", "logit")
    ndtr = _deferred("scipy.special", "ndtr")
    stdtr = _deferred("scipy.special", "stdtr")
    stdtrit = _deferred("scipy.special", "stdtrit")
