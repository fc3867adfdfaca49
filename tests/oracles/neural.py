"""Small functions that the activation and optimizer oracles share."""

import gmpy2
from gmpy2 import mpfr

from tests.oracles.harness import ANY_ZERO, CANCELLATION, ONE, either, total

ANY = either()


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


def any_zero(y):
    """For a zero that comes out of a minimum or maximum of two zeros, or whose sign varies among equal forms."""
    return ANY_ZERO if y == 0 and not isinstance(y, int) else y


def exp(x):
    """Neither 0 nor infinite for a finite x, which can outrun even MPFR's exponent range.

    The stand-in, exp(+-1e6), is still too far out for any product of inputs to bring back.
    """
    return gmpy2.exp(clamp_finite(x, 10**6))


def logistic(x):
    return 1 / (1 + exp(-x))


def average(old, new, decay):
    return total(old * decay, new * (ONE - decay))


def moved_toward(old, new, decay):
    """The same average written as a step from `old`, which makes it NaN where `old` is infinite."""
    return total(old, (decay - ONE) * (old - new))


def at_pole(divisor, *terms):
    """The divisor, a sum of terms of these sizes, is 0 within its allowance. No bound on the quotient follows."""
    return gmpy2.is_finite(divisor) and any(terms) and abs(divisor) <= 4 * CANCELLATION * max(map(abs, terms))


def outruns_float64(base, exponent):
    """The power, times a few float32 values, leaves the range of float64, in which goldens are evaluated."""
    return gmpy2.is_regular(base) and abs(gmpy2.log2(abs(base)) * exponent) > 700
