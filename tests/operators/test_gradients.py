"""Every gradient operator against the derivative of its forward operator.

The derivative is a central difference, in MPFR, of the oracle that the forward operator is held to. No
derivative is written out here, so one that a kernel and its oracle both have wrong still fails.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pytest
from gmpy2 import mpfr

import opgolden
from tests.oracles.calls import built_in_operators, seeded
from tests.oracles.harness import DTYPE_KEYWORDS, every_oracle, high_precision

POINTS = 48
STEP = mpfr(2) ** -30  # some forward oracles carry only 96 bits


@dataclass
class Pair:
    gradient: str
    forward: str
    roles: str  # of the gradient's inputs: x and y are the forward input and output, dy the incoming gradient
    attrs: dict = field(default_factory=dict)
    forward_attrs: dict | None = None  # if they are not the gradient's
    span: tuple = (-8, 8)
    other: float | None = None  # the forward operator's second input, whose role is w
    wrt: int = 0  # the forward input to differentiate by, and the gradient's output for it

    def __str__(self):
        return "-".join([self.gradient, *self.roles.split(), *(f"{k}={v}" for k, v in self.attrs.items())])


ELU = {"alpha": 1.5, "scale": 0.75, "input_scale": 0.5}
SOFTPLUS = {"beta": 2.5, "threshold": 6.0}
LEAKY = {"negative_slope": 0.125}
PAIRS = [
    Pair("abs_grad", "abs", "x dy"),
    Pair("acos_grad", "acos", "x dy", span=(-1, 1)),
    Pair("acosh_grad", "acosh", "x dy", span=(1, 8)),
    Pair("asin_grad", "asin", "x dy", span=(-1, 1)),
    Pair("asinh_grad", "asinh", "y dy"),
    Pair("atan_grad", "atan", "x dy"),
    Pair("elu_grad", "elu", "dy y"),
    Pair("elu_grad_v2", "elu", "dy x"),
    Pair("elu_grad_v2", "elu", "dy x", ELU),
    Pair("elu_grad_v2", "elu", "dy y", ELU | {"is_result": True}, ELU),
    Pair("fast_gelu_grad", "fast_gelu", "dy x"),
    Pair("fused_bias_leaky_relu_grad", "fused_bias_leaky_relu", "dy x", other=0),
    Pair("fused_bias_leaky_relu_grad", "fused_bias_leaky_relu", "dy x", LEAKY | {"scale": 3.0}, other=0),
    Pair("gelu_grad", "gelu", "dy x y"),
    Pair("gelu_grad_v2", "gelu_v2", "dy x", span=(-12, 12)),
    Pair("gelu_grad_v2", "gelu_v2", "dy x", {"approximate": "tanh"}),
    Pair("hard_shrink_grad", "hard_shrink", "dy x", span=(-1, 1)),
    Pair("hard_shrink_grad", "hard_shrink", "dy x", {"lambd": 3.0}),
    Pair("hard_sigmoid_grad", "hard_sigmoid", "dy x"),
    Pair("hard_sigmoid_grad", "hard_sigmoid", "dy x", {"alpha": -0.2, "beta": 0.25}),
    Pair("hard_swish_grad", "hard_swish", "dy x"),
    Pair("hard_swish_grad_v2", "hard_swish", "dy x"),
    Pair("hardtanh_grad", "relu6", "x dy", {"min_val": 0.0, "max_val": 6.0}, {}),  # there is no forward hardtanh
    Pair("inv_grad", "inv", "y dy"),
    Pair("leaky_relu_grad", "leaky_relu", "dy x"),
    Pair("leaky_relu_grad", "leaky_relu", "dy x", LEAKY),
    Pair("logsigmoid_grad", "log_sigmoid", "dy x", span=(-40, 40)),
    Pair("mish_grad", "mish", "dy x", span=(-20, 20)),
    Pair("p_relu_grad_update", "p_relu", "dy x w", other=0.375),
    Pair("p_relu_grad_update", "p_relu", "dy x w", other=0.375, wrt=1),
    Pair("relu6_grad", "relu6", "dy x"),
    Pair("relu_grad", "relu", "dy x"),
    Pair("rsqrt_grad", "rsqrt", "y dy", span=(0, 8)),
    Pair("selu_grad", "selu", "dy y"),
    Pair("sigmoid_grad", "sigmoid", "y dy"),
    Pair("silu_grad", "swish", "dy x", span=(-40, 40)),
    Pair("soft_shrink_grad", "softshrink", "dy x", span=(-1, 1)),
    Pair("soft_shrink_grad", "softshrink", "dy x", {"lambd": 3.0}),
    Pair("softplus_grad", "softplus", "dy x", span=(-40, 40)),
    Pair("softplus_v2_grad", "softplus_v2", "dy x", span=(-40, 40)),
    Pair("softplus_v2_grad", "softplus_v2", "dy x", SOFTPLUS),
    Pair("softsign_grad", "softsign", "dy x"),
    Pair("sqrt_grad", "sqrt", "y dy", span=(0, 8)),
    Pair("swish_grad", "swish", "dy x y"),
    Pair("swish_grad", "swish", "dy x y", {"scale": -2.5}),
    Pair("tanh_grad", "tanh", "y dy", span=(-5, 5)),
    Pair("threshold_grad_v2_d", "threshold_v2", "dy x", {"threshold": 1.5}, {}, other=1.5),
]


def forward_function(pair):
    oracle = every_oracle()[pair.forward]
    given = pair.attrs if pair.forward_attrs is None else pair.forward_attrs
    attrs = {name: value for name, value in (oracle.keywords | given).items() if name not in DTYPE_KEYWORDS}
    attrs = {name: mpfr(float(np.float32(value))) if type(value) is float else value for name, value in attrs.items()}
    dtypes = {name: np.dtype(np.float32) for name in DTYPE_KEYWORDS if name in oracle.keywords}
    return partial(oracle.function, **attrs, **dtypes)


def derivative(function, arguments, wrt=0):
    def moved(step):
        return function(*(each + step if at == wrt else each for at, each in enumerate(arguments)))

    return (moved(STEP) - moved(-STEP)) / (2 * STEP)


def input_giving(function, y, guess):
    """Rounding y to float32 moved the point on the curve, so find where it went, by Newton's method."""
    for _ in range(5):
        guess -= (function(guess) - y) / derivative(function, [guess])
    return guess


def test_every_gradient_operator_has_a_pair():
    gradients = {each.name for each in built_in_operators() if "grad" in each.name.split("_")}
    assert gradients == {pair.gradient for pair in PAIRS}


@pytest.mark.parametrize("pair", PAIRS, ids=str)
def test_is_the_derivative_of_its_forward_operator(pair):
    rng, roles, forward = seeded(str(pair)), pair.roles.split(), forward_function(pair)
    # One point in each of many equal slices, so that no piece of a piecewise function is missed.
    x = np.interp(np.arange(POINTS) + rng.uniform(0.1, 0.9, POINTS), [0, POINTS], pair.span).astype(np.float32)
    dy = rng.uniform(-3, 3, POINTS).astype(np.float32)
    others = [] if pair.other is None else [mpfr(pair.other)]
    with high_precision():
        points = [mpfr(each) for each in x.tolist()]
        y = np.array([float(forward(each, *others)) for each in points], np.float32)
        if "x" not in roles:
            points = [input_giving(forward, *each) for each in zip(y.tolist(), points, strict=True)]
        slopes = np.array([float(derivative(forward, [each, *others], pair.wrt)) for each in points])

    tensors = {"x": x, "y": y, "dy": dy, "w": np.float32([pair.other])}
    outputs = opgolden.run(pair.gradient, *(tensors[role] for role in roles), **pair.attrs, output_dtype="float64")

    got = outputs[pair.wrt] if isinstance(outputs, tuple) else outputs
    assert slopes.any()
    np.testing.assert_allclose(got, dy * slopes, rtol=1e-10)


def test_mish_grad_takes_the_forward_gate_as_tanhx():
    x, dy = np.linspace(-6, 6, POINTS, dtype=np.float32), np.full(POINTS, 1.5, np.float32)
    mish = every_oracle()["mish"].function
    with high_precision():
        gate = np.array([float(mish(mpfr(each)) / each) for each in x.tolist()], np.float32)
        slopes = np.array([float(derivative(mish, [mpfr(each)])) for each in x.tolist()])

    # The gate's rounding, up to 2^-25, reaches the result times 2 x dy.
    np.testing.assert_allclose(opgolden.run("mish_grad", dy, x, gate), dy * slopes, rtol=0, atol=1e-6)
