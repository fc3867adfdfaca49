"""The one rounding, at every value and every tie of the 16-bit dtypes. Short and long blocks take different paths."""

import numpy as np
import pytest

from opgolden.tensors.arithmetic_mode import ieee_arithmetic
from opgolden.tensors.dtypes import BF16, F16, F32, F64
from opgolden.tensors.rounding import rounded, widen

FRACTION_BITS = {F16: 10, BF16: 7}
pytestmark = [
    pytest.mark.parametrize("dtype", [F16, BF16], ids=str),
    pytest.mark.parametrize("block", [500, 3000, 10**6]),
]


def ladder(dtype):
    """The codes from +0 to +inf, and their values by the definition of the format, with 2^emax for inf."""
    fraction = FRACTION_BITS[dtype]
    codes = np.arange((0x7FFF >> fraction << fraction) + 1)
    exponent, bias = codes >> fraction, (1 << 14 - fraction) - 1
    significand = codes % (1 << fraction) + (exponent > 0) * (1 << fraction)
    return codes, np.ldexp(significand, np.maximum(exponent, 1) - bias - fraction)


def in_blocks(function, values, dtype, block):
    with ieee_arithmetic():
        return np.concatenate([function(values[at : at + block], dtype) for at in range(0, values.size, block)])


@pytest.mark.parametrize("wide", [F32, F64], ids=str)
def test_ties_go_to_even_and_their_neighbours_to_the_nearer(dtype, block, wide):
    codes, values = ladder(dtype)
    ties, lower = ((values[:-1] + values[1:]) / 2).astype(wide), codes[:-1]
    points = np.concatenate([values[:-1].astype(wide), np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    expected = np.concatenate([lower, lower, lower + lower % 2, lower + 1])
    for sign, sign_bit in ((1, 0), (-1, 0x8000)):
        np.testing.assert_array_equal(in_blocks(rounded, sign * points, dtype, block).view("u2"), expected | sign_bit)


def test_every_nan_becomes_the_quiet_one(dtype, block):
    nans = np.uint32([0x7F80_0001, 0x7FFF_FFFF, 0xFFFF_FFFF, 0xFF80_8000]).view(F32).repeat(2000)
    assert set(in_blocks(rounded, nans, dtype, block).view("u2").tolist()) == {0x7E00 if dtype == F16 else 0x7FC0}


@pytest.mark.parametrize("wide", [F32, F64], ids=str)
def test_widening_is_exact(dtype, block, wide):
    codes, values = ladder(dtype)
    values[-1] = np.inf
    both_signs = np.concatenate([codes, codes | 0x8000]).astype("u2").view(dtype)
    assert (
        in_blocks(widen, both_signs, wide, block).tobytes() == np.concatenate([values, -values]).astype(wide).tobytes()
    )
