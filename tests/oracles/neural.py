"""Small functions that the activation and optimizer oracles share."""

import gmpy2
from gmpy2 import mpfr

SMALLEST_NORMAL = mpfr(2) ** -126  # of float32
_FORMATS = {"float16": gmpy2.ieee(16), "float32": gmpy2.ieee(32)}


def rounded(x, dtype):
    """For the few constants that an operator's definition holds in a narrow type."""
    return mpfr(x, context=_FORMATS[str(dtype)])


def larger(a, b):
    """NaN if either is."""
    return a if a > b or a != a else b


def smaller(a, b):
    return a if a < b or a != a else b


def clamp(x, low, high):
    return larger(smaller(x, high), low)


def clamp_finite(x, bound):
    return clamp(x, -mpfr(bound), mpfr(bound)) if gmpy2.is_finite(x) else x


def sign(x):
    return x if x != x else mpfr(gmpy2.sign(x))


def exp(x):
    """Neither 0 nor infinite for a finite x, which can outrun even MPFR's exponent range.

    The stand-in, exp(+-1e6), is still too far out for any product of inputs to bring back.
    """
    return gmpy2.exp(clamp_finite(x, 10**6))


def logistic(x):
    return 1 / (1 + exp(-x))


def average(old, new, decay):
    return old * decay + new * (1 - decay)
