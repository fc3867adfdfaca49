"""What an oracle is written with. An oracle states an operator's mathematics again, apart from its kernel.

    @oracle  # named after the operator; a trailing underscore is dropped, from input names too
    def leaky_relu(x, *, negative_slope=0.0):
        return x if x > 0 else negative_slope * x

Arguments. An oracle sees one element at a time. Floats, float attributes included, are `gmpy2.mpfr` with IEEE
infinities, NaN and signed zeros; integers are `int` and bools `bool`. A list input is a list, and an absent optional
input is None. Input names and attribute defaults must match the declaration, and a required attribute has no default.
A keyword-only `dtype` gets the first input's numpy dtype, and `out_dtype` the first output's.

Results. Return a number, or a tuple with one per output (None for the output of an absent input). MPFR rounds it once
to a float output, an `int` is wrapped into an integer output, and a bool output takes its truth. Also:
- `undefined(value)`: nobody defines this element, so the operator must have `verify` leave it out, and no other
  element. It must still write `value`; `undefined()` accepts any. It stands for one output or for all of them.
- `unstated(a, ...)`: upstream is silent or unsure, so `verify` may leave it out or judge it. It must be one of these.
- `either(a, b)`: each is right. `either(ZERO, -ZERO)`, or `ANY_ZERO`, is a zero whose sign nothing settles.

The bound is 0.501 ULP, and NaN, infinities and the sign of zero must agree. Where the formula itself subtracts nearly
equal terms, write the sum as `total(a, -b, ...)`. That allows the sum an error of 2^-48 of its largest term, carried
through whatever the oracle does with it next (scaling, a root, a branch). A sum of two exact values, such as inputs
or products of two inputs, needs no such allowance: use plain `+`. float64 outputs are held to 2^-40, relative.

Precision. Arithmetic has 512 bits, so a textbook form may cancel down to 2^-450 of its terms, which covers any
float32 result times any float32 gradient. Exponents end near 2^30, so exp(1e10) is inf: avoid inf / inf there.
Python float literals are doubles, so write `mpfr("0.044715")`. Compute constants inside the oracle or use `PI`,
since module level has 53 bits. For a function MPFR lacks, call `via_mpmath(mpmath.erfinv, x)` on finite arguments and
declare `@oracle(cost=20)`, which divides the number of points by 20. In gmpy2, `x**3` drops the sign of -0, and
`floor`, `ceil` and `trunc` give integers: `rint_floor` and its kin keep infinities, NaN and signed zeros.
"""

import inspect
import pkgutil
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import Any, NamedTuple

import gmpy2
import mpmath
import numpy as np
from gmpy2 import mpfr

PRECISION = 512
MPMATH_PRECISION = 96
CANCELLATION = 2.0**-48
DTYPE_KEYWORDS = ("dtype", "out_dtype")

ZERO, ONE, INF, NAN = mpfr(0), mpfr(1), mpfr("inf"), mpfr("nan")
PI = gmpy2.const_pi(PRECISION)
# MPFR rounds each function correctly, so one whose result goes into no sum needs few bits: `BRIEF.erfc(x)`.
BRIEF = gmpy2.context(precision=96)

# Significand bits, and the power of two at which each format overflows.
_FORMATS = {"float16": (11, 16), "bfloat16": (8, 128), "float32": (24, 128), "float64": (53, 1024)}


@dataclass(frozen=True)
class Oracle:
    function: Callable[..., Any]
    cost: int

    @property
    def inputs(self):
        return [each.name.rstrip("_") for each in self._parameters if each.kind is not each.KEYWORD_ONLY]

    @property
    def keywords(self):
        return {each.name: each.default for each in self._parameters if each.kind is each.KEYWORD_ONLY}

    @property
    def _parameters(self):
        return inspect.signature(self.function).parameters.values()


_oracles = {}


def oracle(function=None, *, cost=1):
    """Registers the function and returns it as it is, so that oracles may call each other."""
    if function is None:
        return partial(oracle, cost=cost)
    name = function.__name__.rstrip("_")
    assert name not in _oracles, f"{name} has two oracles"
    _oracles[name] = Oracle(function, cost)
    return function


@cache
def every_oracle():
    for module in pkgutil.iter_modules(import_module(__package__).__path__):
        import_module(f"{__package__}.{module.name}")
    return _oracles


def high_precision():
    """The context that oracles run in: `with high_precision(): ...`."""
    return gmpy2.context(precision=PRECISION)


@cache
def arithmetic_of(dtype):
    """MPFR set up as this IEEE format: `arithmetic_of(F32).add(a, b)` is a float32 addition."""
    bits, emax = _FORMATS[np.dtype(dtype).name]
    return gmpy2.context(precision=bits, emax=emax, emin=4 - emax - bits, subnormalize=True)


def nearest(value, dtype):
    """`value` rounded once to a float dtype, ties to even."""
    return arithmetic_of(dtype).plus(mpfr(value, PRECISION))


def wrapped(value, dtype):
    """The low bits of an integer, read as `dtype`."""
    half = 1 << (8 * dtype.itemsize - 1)
    return (value + half) % (2 * half) - half if dtype.kind == "i" else value % (2 * half)


class Choice(NamedTuple):
    values: tuple  # empty if any will do
    undefined: bool | None  # whether `verify` must leave the element out; None if it may


def undefined(*value):
    return Choice(value, undefined=True)


def unstated(*values):
    return Choice(values, undefined=None)


def either(*values):
    return Choice(values, undefined=False)


ANY_ZERO = either(ZERO, -ZERO)

# While an element is looked at again: the sign of the error to put on each marked sum, in the order they are met.
nudges = ContextVar("nudges", default=None)


def total(*terms):
    """The sum, left to right, of terms that may nearly cancel."""
    return cancelled(sum(terms[1:], terms[0]), *terms)


def cancelled(value, *terms):
    """`value`, marked as what is left when terms of these sizes cancel."""
    pending = nudges.get()
    direction = 0 if pending is None or isinstance(value, int) else next(pending)
    if not direction or not gmpy2.is_finite(value) or not any(terms):
        return value
    return value + direction * CANCELLATION * max(map(abs, terms))


def via_mpmath(function, *arguments, precision=MPMATH_PRECISION):
    """A real function of mpmath, on finite `mpfr` arguments, which are passed exactly."""
    with mpmath.workprec(PRECISION):
        exact = [mpmath.mpf(tuple(map(int, each.as_mantissa_exp()))) for each in arguments]
    with mpmath.workprec(precision):
        result = mpmath.mpf(function(*exact))
    if not mpmath.isfinite(result):
        return mpfr(float(result))
    negative, mantissa, exponent, _ = result._mpf_
    return mpfr(-mantissa if negative else mantissa) * gmpy2.exp2(mpfr(exponent))
