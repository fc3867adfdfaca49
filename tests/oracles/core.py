"""The five core operators."""

import gmpy2

from tests.oracles.harness import NAN, oracle, total


@oracle
def abs_grad(y, dy):
    return NAN if gmpy2.is_nan(y) else dy * gmpy2.mpfr((y > 0) - (y < 0))


@oracle
def acosh_grad(y, dy):
    return dy / gmpy2.sqrt(y * y - 1)


@oracle
def apply_adagrad(var, accum, lr, grad, *, update_slots=True, use_locking=False):
    if update_slots:
        accum = accum + grad * grad
    return total(var, -(lr * grad / gmpy2.sqrt(accum))), accum


@oracle
def add_abs(a, b):
    return a + abs(b)


@oracle
def hypot(x1, x2):
    return gmpy2.hypot(x1, x2)
