"""The normal distribution and the inverse error function, several times faster than scipy.special computes them.

Each takes scipy's value at the nearest point of a fine grid, and covers the rest of the way with a short series.
"""

import math
from functools import cache

import numpy as np

from opgolden.operators import Tensor, special, transcendental
from opgolden.operators.steps import exp

_CDF_GRID = 1024  # points per unit
_CDF_REACH = 39  # beyond it the distribution is 0 or 1 in float64
_ERFINV_GRID = 1 << 14
_ERFINV_REACH = 63 / 64  # nearer to the poles the series converges too slowly

_ndtr = special("ndtr")
_erfinv = special("erfinv")


def normal_density(x: Tensor) -> Tensor:
    return exp(x * x * -0.5) * (1 / math.sqrt(2 * math.pi))


@transcendental
def normal_cdf(x: Tensor) -> Tensor:
    """Keeps its relative accuracy in the lower tail, where (1 + erf) / 2 has none."""
    x = np.clip(x, -_CDF_REACH, _CDF_REACH)
    index, h = _nearest(x, _CDF_GRID)
    middle = x - 0.5 * h
    # The density's integral over h, expanded about its middle m. The next term is about (m h)^4 / 1920 of this one.
    area = normal_density(middle) * h * (1 + (middle * middle - 1) * (h * h) * (1 / 24))
    area += _lookup(_cdf_on_grid(), index + _CDF_REACH * _CDF_GRID)
    return np.abs(area, out=area)  # below -37.6 the grid has underflowed, and the area alone may be negative


@transcendental
def inverse_erf(x: Tensor) -> Tensor:
    size = np.abs(x)
    index, h = _nearest(size, _ERFINV_GRID)
    values, slopes = _erfinv_on_grid()
    y, t = _lookup(values, index), _lookup(slopes, index) * h
    # Taylor's series, from y' = sqrt(pi) / 2 * exp(y^2).
    square = y * y
    result = y + t * (1 + t * (y + t * ((square + 0.25) * (4 / 3) + t * y * (2 * square + 7 / 6))))
    (steep,) = np.nonzero(size > _ERFINV_REACH)
    result[steep] = _erfinv(size[steep])
    signed: Tensor = np.copysign(result, x)
    return signed


def _nearest(x: Tensor, points_per_unit: int) -> tuple[Tensor, Tensor]:
    """The nearest grid point's number, and the exact distance from it. For NaN they are arbitrary and NaN."""
    point = np.rint(x * points_per_unit)
    return point.astype(np.intp), x - point * (1 / points_per_unit)


def _lookup(table: Tensor, index: Tensor) -> Tensor:
    return table.take(index, mode="clip")


@cache
def _cdf_on_grid() -> Tensor:
    last = _CDF_REACH * _CDF_GRID
    return _ndtr(np.arange(-last, last + 1) / _CDF_GRID)


@cache
def _erfinv_on_grid() -> tuple[Tensor, Tensor]:
    values = _erfinv(np.arange(_ERFINV_GRID) / _ERFINV_GRID)
    return values, math.sqrt(math.pi) / 2 * np.exp(values * values)
