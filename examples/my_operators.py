"""A fused operator of your own. Load it with OPGOLDEN_OPERATORS=examples/my_operators.py."""

import numpy as np

from opgolden.operators import BROADCAST, CANCELS, Tensor, operator


@operator(shapes=BROADCAST, strict=CANCELS, kinks={"b": [0]})
def scale_add_abs(a: Tensor, b: Tensor, *, alpha: float = 1.0) -> Tensor:
    """y = alpha * a + |b|"""
    return alpha * a + np.abs(b)
