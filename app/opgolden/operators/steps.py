"""Building blocks for formulas that behave alike in both precisions."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from opgolden.tensors.dtypes import F32, F64, Array, bits_of
from opgolden.tensors.rounding import blend


def where(condition: Any, chosen: Any, other: Any) -> Array:
    """`np.where`, about three times faster when the condition is hard to predict."""
    if np.size(condition) < 4096:
        return np.where(condition, chosen, other)
    dtype = np.result_type(chosen, other)
    return blend(condition, bits_of(np.asarray(chosen, dtype)), bits_of(np.asarray(other, dtype))).view(dtype)


def transcendental(function: Callable[..., Any]) -> Callable[..., Array]:
    """One step of a formula: always computed in float64, and rounded if its arguments are float32."""

    def step(*arguments: Any) -> Array:
        result: Array = function(*(np.asarray(argument, F64) for argument in arguments))
        return result.astype(F32) if np.result_type(*arguments) == F32 else result

    return step


def special(name: str) -> Callable[..., Array]:
    """A function of scipy.special as a step. scipy loads on the first call, which keeps start-up short."""
    return transcendental(lambda *arguments: getattr(import_module("scipy.special"), name)(*arguments))


exp = transcendental(np.exp)
expm1 = transcendental(np.expm1)
log = transcendental(np.log)
log1p = transcendental(np.log1p)
power = transcendental(np.power)
tanh = transcendental(np.tanh)
erf = special("erf")
erfc = special("erfc")
