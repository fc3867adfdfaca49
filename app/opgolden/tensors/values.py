"""Python values as tensors: arrays, torch tensors, and nested lists that must fit their dtype."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, TypeAlias

import numpy as np

from opgolden.errors import InvalidInput, shown
from opgolden.tensors.arithmetic_mode import ieee_arithmetic
from opgolden.tensors.dtypes import BF16, BOOL, F32, F64, MAX_RANK, Array, DType, Shape, dtype_of, is_float
from opgolden.tensors.rounding import rounded

# A bare list or number: it becomes a tensor once the operator has said which dtype it takes.
Untyped: TypeAlias = Callable[[DType], Array]
# Strict JSON has no NaN or inf, so they are written as strings.
JsonNumber: TypeAlias = int | float | Literal["NaN", "Infinity", "-Infinity"]

NON_FINITE = {"NaN": np.nan, "nan": np.nan, "Infinity": np.inf, "inf": np.inf, "-Infinity": -np.inf, "-inf": -np.inf}
# The one float32 whose shortest digits land on a tie in float64, and would then round to its neighbour.
_AWKWARD_DIGITS = 7.038531e-26


@dataclass(frozen=True)
class Bare:
    """The `Untyped` of a Python number or list."""

    value: Any
    field: str

    def __call__(self, dtype: DType) -> Array:
        return from_nested(self.value, dtype, self.field)


def as_json_number(value: float) -> JsonNumber:
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def as_tensor(value: Any, field: str) -> Array | Untyped:
    """An array that shares the value's memory or, for plain Python numbers and lists, an `Untyped`."""
    if type(value) is np.ndarray or callable(value):
        return value  # type: ignore[no-any-return]
    if isinstance(value, np.ndarray | np.generic):
        if np.ma.isMaskedArray(value):
            raise InvalidInput("invalid_data", field, "is a masked array; choose the hidden values with .filled()")
        return np.asarray(value)
    torch = sys.modules.get("torch")  # whoever holds a torch tensor has imported torch
    if torch is not None and isinstance(value, torch.Tensor):
        try:
            plain = value.detach().resolve_neg()
            array: Array = (
                plain.view(torch.int16).numpy().view(BF16) if plain.dtype == torch.bfloat16 else plain.numpy()
            )
        except (TypeError, RuntimeError) as error:
            raise InvalidInput("invalid_data", field, f"must be a dense torch tensor on the CPU: {error}") from None
        return array
    first = value
    for _ in range(MAX_RANK):
        first = first[0] if isinstance(first, list | tuple) and first else first
    if isinstance(first, np.generic) and not isinstance(first, float):  # as from list(array), which has a dtype
        return from_nested(value, dtype_of(np.asarray(first), field), field)
    return Bare(value, field)


def typed(tensor: Array | Untyped, dtype: DType) -> Array:
    """The tensor itself, or a bare value read as `dtype`."""
    return tensor(dtype) if callable(tensor) else tensor


def from_nested(value: Any, dtype: DType, field: str) -> Array:
    items, shape = _flatten(value, field)
    return from_flat(items, dtype, field).reshape(shape)


def from_flat(items: list[Any], dtype: DType, field: str) -> Array:
    """Refuses what numpy would quietly change: None to NaN, True to 1.0, "1.5" to 1.5, 1.7 to 1."""
    kinds = set(map(type, items))
    if any(issubclass(kind, np.generic) for kind in kinds):
        return from_flat([item.item() if isinstance(item, np.generic) else item for item in items], dtype, field)
    if kinds & {list, tuple}:
        raise ragged(field)
    if is_float(dtype):
        if not kinds <= {int, float}:
            items = [NON_FINITE.get(item, item) if type(item) is str else item for item in items]
            _require(items, lambda item: type(item) in (int, float), 'numbers, "NaN", "Infinity" or "-Infinity"', field)
        try:
            wide = np.array(items, F64)
        except OverflowError:
            raise InvalidInput("value_out_of_range", field, f"holds an integer too large for {dtype}") from None
        return narrowed(wide, dtype, field)
    if dtype == BOOL:
        if not kinds <= {bool}:
            _require(items, lambda item: type(item) in (bool, int) and item in (0, 1), "true, false, 0 or 1", field)
        return np.array(items, BOOL)
    if not kinds <= {int}:
        _require(items, _is_whole, f"whole numbers, as the dtype is {dtype}", field)
        items = [int(item) for item in items]
    limits = np.iinfo(dtype)
    for extreme in (min(items), max(items)) if items else ():
        if not limits.min <= extreme <= limits.max:
            detail = f"{dtype} holds {limits.min} to {limits.max}; got {shown(extreme)}"
            raise InvalidInput("value_out_of_range", field, detail)
    return np.array(items, dtype)


def narrowed(wide: Array, dtype: DType, field: str) -> Array:
    """Flat float64 values as `dtype`. A finite value never turns into an infinity."""
    with ieee_arithmetic():
        narrow = rounded(wide, dtype)
        if np.count_nonzero(infinite := np.isinf(narrow)) and (lost := wide[infinite & np.isfinite(wide)]).size:
            detail = f'{lost[0]} is too large for {dtype}; use a wider dtype, or write "Infinity"'
            raise InvalidInput("value_out_of_range", field, detail)
        if dtype == F32 and np.count_nonzero(awkward := np.abs(wide) == _AWKWARD_DIGITS):
            narrow[awkward] = np.nextafter(wide[awkward], 0)
    return narrow


def _flatten(value: Any, field: str) -> tuple[list[Any], Shape]:
    items, shape = [value], []
    while items and isinstance(items[0], list | tuple):
        length = len(items[0])
        if not set(map(type, items)) <= {list, tuple} or set(map(len, items)) != {length}:
            raise ragged(field)
        shape.append(length)
        if len(shape) > MAX_RANK:
            raise InvalidInput("invalid_shape", field, f"rank must be at most {MAX_RANK}; the lists nest deeper")
        items = list(chain.from_iterable(items))
    return items, tuple(shape)


def ragged(field: str) -> InvalidInput:
    return InvalidInput("ragged_data", field, "is ragged; lists at one depth must all have the same length")


def _is_whole(item: Any) -> bool:
    # Past 2^53 a float may already have lost digits of the integer that was meant.
    return type(item) is int or (type(item) is float and item.is_integer() and abs(item) < 2**53)


def _require(items: list[Any], allowed: Callable[[Any], bool], rule: str, field: str) -> None:
    for item in items:
        if not allowed(item):
            raise InvalidInput(
                "invalid_data", field, f"must hold only {rule}; got {'null' if item is None else shown(item)}"
            )
