"""Known answers, checked before serving: a machine or library that rounds wrongly must give no goldens."""

from typing import NamedTuple

import numpy as np

from opgolden.library import run
from opgolden.tensors.dtypes import BF16, F16, F32, DType, bits_of
from opgolden.tensors.rounding import FEW


class Known(NamedTuple):
    what: str
    operator: str
    dtype: DType
    input_bits: tuple[int, int]
    output_bits: int


KNOWN = [
    Known("float32 subnormals are kept: hypot(3, 4) x 2^-149", "hypot", F32, (3, 4), 5),
    Known("float32 arithmetic keeps them too: 3 + |-4|, x 2^-149", "add_abs", F32, (3, 0x8000_0004), 7),
    Known("float16 subnormals are kept", "hypot", F16, (3, 4), 5),
    Known("bfloat16 subnormals are kept", "hypot", BF16, (3, 4), 5),
    Known("a tie goes to even: 1 + 2^-24", "add_abs", F32, (0x3F80_0000, 0x3380_0000), 0x3F80_0000),
    Known("there is one rounding: hypot(1.09765625, 0.1768798828125)", "hypot", F16, (0x3C64, 0x31A9), 0x3C73),
    Known("nothing overflows early: acosh_grad(300, 1)", "acosh_grad", F16, (0x5CB0, 0x3C00), 0x1AD4),
]


def check_known_answers() -> None:
    for known in KNOWN:
        for count in (1, FEW + 1):  # short and long blocks are rounded by different code
            inputs = (
                np.full((1, count), bits, f"u{known.dtype.itemsize}").view(known.dtype) for bits in known.input_bits
            )
            if wrong := set(bits_of(run(known.operator, *inputs)).flat) - {known.output_bits}:
                got = f"got bits {wrong.pop():#x}, not {known.output_bits:#x}"
                raise ArithmeticError(f"refusing to serve, as this does not hold here: {known.what}; {got}")
