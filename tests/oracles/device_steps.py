"""The core operators as `precision="float32"` gives them: the documented steps, each rounded by MPFR."""

import gmpy2
from gmpy2 import mpfr

from tests.oracles import core
from tests.oracles.harness import INF, NAN, ZERO, arithmetic_of

SINGLE = arithmetic_of("float32")


def abs_grad(y, dy):
    return core.abs_grad(y, dy)  # nothing to round


def acosh_grad(y, dy):
    return SINGLE.div(dy, SINGLE.sqrt(SINGLE.sub(SINGLE.mul(y, y), mpfr(1))))


def apply_adagrad(var, accum, lr, grad, *, update_slots=True):
    if update_slots:
        accum = SINGLE.add(accum, SINGLE.mul(grad, grad))
    return SINGLE.sub(var, SINGLE.div(SINGLE.mul(grad, lr), SINGLE.sqrt(accum))), accum


def add_abs(a, b):
    return SINGLE.add(a, abs(b))


def hypot(x1, x2):
    if INF in (abs(x1), abs(x2)):
        return INF
    if gmpy2.is_nan(x1) or gmpy2.is_nan(x2):
        return NAN
    smaller, larger = sorted((abs(x1), abs(x2)))
    if larger == 0:
        return ZERO
    ratio = SINGLE.div(smaller, larger)
    return SINGLE.mul(larger, SINGLE.sqrt(SINGLE.add(mpfr(1), SINGLE.mul(ratio, ratio))))
