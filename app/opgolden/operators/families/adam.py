"""Adam and its variants."""

from typing import Literal

import numpy as np

from opgolden.operators import BF16, CANCELS, F16, F32, FLOATS, I64, Scalar, Tensor, on, operator, same
from opgolden.operators.families._optimizers import (
    DECAY,
    EPSILON,
    PENALTY,
    RATE,
    SQUARES,
    STEP,
    average,
    average_by_difference,
    one_minus_power,
    twin,
)

_DOMAIN = {"v": SQUARES, "lr": RATE, "beta1": DECAY, "beta2": DECAY, "epsilon": EPSILON}
_POWERS = {"beta1_power": (0.2, 0.8), "beta2_power": (0.2, 0.8)}
_COARSE = {"lr": 0.3, "beta1": 0.8, "beta2": 0.9, "eps": 0.1, "weight_decay": 0.2}
_LARGEST_CLIPPED_NORM = np.float32(1e30)


def _moments(m: Tensor, v: Tensor, grad: Tensor, beta1: Scalar, beta2: Scalar) -> tuple[Tensor, Tensor]:
    return average(m, grad, beta1), average(v, grad * grad, beta2)


@operator(
    outputs="var m v",
    dtypes=same(FLOATS, beta1_power=F32, beta2_power=F32, lr=F32, beta1=F32, beta2=F32, epsilon=F32),
    products=on("950 A3 A2 310P 910"),
    strict=CANCELS,
    domain=_DOMAIN | _POWERS,
)
def apply_adam(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    beta1_power: Scalar,
    beta2_power: Scalar,
    lr: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    grad: Tensor,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """m += (1 - beta1) * (grad - m); v += (1 - beta2) * (grad^2 - v);
    n = beta1 * m + (1 - beta1) * grad if use_nesterov else m;
    var -= lr * sqrt(1 - beta2_power) / (1 - beta1_power) * n / (sqrt(v) + epsilon)

    The powers are used as given and are not advanced. An infinite m or v gives NaN, as this form does in the kernel.
    The one-element inputs must be float32, as in the kernel, though upstream's page allows 16 bits.
    """
    m, v = average_by_difference(m, grad, beta1), average_by_difference(v, grad * grad, beta2)
    rate = np.sqrt(1 - beta2_power) * lr / (1 - beta1_power)
    return var - rate * (average(m, grad, beta1) if use_nesterov else m) / (np.sqrt(v) + epsilon), m, v


twin(apply_adam, "apply_adam_d", "ApplyAdamD", "Here every input has the dtype of var.", dtypes=same(FLOATS))


@operator(
    outputs="var m v",
    dtypes=[F32, F16],
    products=on("950 A3 A2 310B 310P 910", empty=False),
    strict=CANCELS,
    domain=_DOMAIN
    | {"max_grad_norm": (0.5, 2), "global_grad_norm": (0.5, 4), "weight_decay": PENALTY, "step_size": RATE},
    kinks={"max_grad_norm": [0], "global_grad_norm": [1], "weight_decay": [0]},
)
def apply_adam_v2(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    lr: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    grad: Tensor,
    max_grad_norm: Scalar | None,
    global_grad_norm: Scalar,
    weight_decay: Scalar,
    step_size: Scalar | None = None,
    *,
    adam_mode: Literal["adam", "mbart_adam"] = "adam",
) -> tuple[Tensor, Tensor, Tensor]:
    """m = m * beta1 + g * (1 - beta1); v = v * beta2 + g^2 * (1 - beta2); u = m / (sqrt(v) + epsilon);
    var -= u * (step_size if adam_mode is "mbart_adam" else lr) + var * weight_decay * lr

    g is grad / global_grad_norm in mode "adam" if max_grad_norm > 0 and 1 < global_grad_norm <= 1e30, and otherwise
    grad. So max_grad_norm is only a switch, as in the kernel; upstream's page clips to it.

    The decay is dropped unless weight_decay > 0, as in the kernel. step_size is lr if left out. There is no bias
    correction.
    """
    clips = adam_mode == "adam" and max_grad_norm is not None and max_grad_norm > 0
    if clips and 1 < global_grad_norm <= _LARGEST_CLIPPED_NORM:
        grad = grad / global_grad_norm
    m, v = _moments(m, v, grad, beta1, beta2)
    update = m / (np.sqrt(v) + epsilon)
    if adam_mode == "adam":
        return var - (update + var * weight_decay if weight_decay > 0 else update) * lr, m, v
    step = update * (lr if step_size is None else step_size)
    return var - (step + var * (weight_decay * lr) if weight_decay > 0 else step), m, v


@operator(
    outputs="var m v",
    products=on("950 A3 A2 310P 910"),
    strict=CANCELS,
    domain=_DOMAIN | _POWERS | {"weight_decay": PENALTY, "max_grad_norm": SQUARES},
)
def apply_adam_w(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    beta1_power: Scalar,
    beta2_power: Scalar,
    lr: Scalar,
    weight_decay: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    grad: Tensor,
    max_grad_norm: Tensor | None = None,
    *,
    amsgrad: bool = False,
    maximize: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """g = -grad if maximize else grad; m = m * beta1 + g * (1 - beta1); v = v * beta2 + g^2 * (1 - beta2);
    w = max(v, max_grad_norm) if amsgrad else v; d = sqrt(w / (1 - beta2_power * beta2)) + epsilon;
    var = var * (1 - lr * weight_decay) - lr / (1 - beta1_power * beta1) * m / d

    The powers are those of the step before. max_grad_norm is the running maximum of v and is only read; amsgrad
    without it uses v, as upstream's golden does. v is returned plain, as by the kernel, and not as the maximum.
    """
    m, v = _moments(m, v, -grad if maximize else grad, beta1, beta2)
    peak = np.maximum(v, max_grad_norm) if amsgrad and max_grad_norm is not None else v
    denominator = np.sqrt(peak / (1 - beta2_power * beta2)) + epsilon
    return var * (1 - lr * weight_decay) + lr / (beta1_power * beta1 - 1) * m / denominator, m, v


@operator(
    outputs="var m v max_grad_norm",
    dtypes=same(FLOATS, step=(F32, I64))
    + same(F32, grad=F16, max_grad_norm=F16, step=(F32, I64))
    + same(F32, grad=BF16, max_grad_norm=BF16, step=(F32, I64)),
    requires={"amsgrad needs the input max_grad_norm": lambda amsgrad, max_grad_norm: max_grad_norm or not amsgrad},
    products=on("950 A3 A2"),
    strict=CANCELS,
    domain={"v": SQUARES, "max_grad_norm": SQUARES, "step": STEP},
    try_attrs=[_COARSE, {**_COARSE, "amsgrad": True}, {**_COARSE, "maximize": True}],
)
def apply_adam_w_v2(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    grad: Tensor,
    step: Scalar,
    max_grad_norm: Tensor | None = None,
    *,
    lr: float = 0.1,
    beta1: float = 0.1,
    beta2: float = 0.1,
    weight_decay: float = 0.1,
    eps: float = 1e-8,
    amsgrad: bool = False,
    maximize: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """t = step + 1; g = -grad if maximize else grad; m = m * beta1 + g * (1 - beta1);
    v = v * beta2 + g^2 * (1 - beta2); w = max_grad_norm = max(max_grad_norm, v) if amsgrad, else w = v;
    var = var * (1 - lr * weight_decay) - lr / (1 - beta1^t) * m / (sqrt(w) / sqrt(1 - beta2^t) + eps)

    As in the kernel, and unlike upstream's page, t is step + 1 and the maximum is of the uncorrected v. eps has the
    kernel's default, not the graph prototype's 0.1.

    max_grad_norm is an output only if it is given, and comes back unchanged without amsgrad.
    """
    m, v = _moments(m, v, -grad if maximize else grad, beta1, beta2)
    peak = v
    if amsgrad and max_grad_norm is not None:
        peak = max_grad_norm = np.maximum(max_grad_norm, v)
    steps = step.item() + 1
    denominator = np.sqrt(peak) / np.sqrt(one_minus_power(beta2, steps)) + eps
    rate = lr / (0 - one_minus_power(beta1, steps))
    return var * (1 - lr * weight_decay) + rate * (m / denominator), m, v, max_grad_norm


@operator(
    "ApplyAdaMax",
    outputs="var m v",
    dtypes=[F32, F16],
    products=on("950 A3 A2 310P 910", ranks=(1, 8)),
    strict=CANCELS,
    domain=_DOMAIN | {"beta1_power": _POWERS["beta1_power"]},
    kinks={"grad": [0]},
)
def apply_adamax(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    beta1_power: Scalar,
    lr: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    grad: Tensor,
    *,
    use_locking: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """m = m * beta1 + grad * (1 - beta1); v = max(v * beta2, |grad|); var -= lr / (1 - beta1_power) * m / (v + epsilon)

    A zero divisor gives inf or NaN: the kernel's stand-ins, 1e-30 for 1 - beta1_power and 2^-126 for epsilon, are not
    copied. The maximum keeps NaN.
    """
    m, v = average(m, grad, beta1), np.maximum(v * beta2, np.abs(grad)) + 0
    return var - m * (lr / (1 - beta1_power)) / (v + epsilon), m, v


@operator(
    outputs="var m v s",
    dtypes=same(FLOATS, step=I64),
    requires={"mode must be 0 (L2) or 1 (decoupled decay)": lambda mode: mode in (0, 1)},
    products=on("950 A3 A2"),
    strict=CANCELS,
    domain={"v": SQUARES, "step": STEP},
    try_attrs=[
        {**_COARSE, "ema_decay": 0.7},
        {**_COARSE, "ema_decay": 0.7, "mode": 0},
        {**_COARSE, "bias_correction": False},
    ],
)
def apply_fused_ema_adam(
    grad: Tensor,
    var: Tensor,
    m: Tensor,
    v: Tensor,
    s: Tensor,
    step: Scalar,
    *,
    lr: float = 0.001,
    ema_decay: float = 0.9999,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    mode: int = 1,
    bias_correction: bool = True,
    weight_decay: float = 0.0,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """m = m * beta1 + g * (1 - beta1); v = v * beta2 + g^2 * (1 - beta2);
    u = m / (1 - beta1^step) / (sqrt(v / (1 - beta2^step)) + eps); var -= lr * u;
    s = s * ema_decay + var * (1 - ema_decay)

    g is grad. weight_decay * var is added to g in mode 0, and to u in mode 1. Without bias_correction both divisors
    are 1. step is used as given, so 0 divides by zero.
    """
    decay = var * weight_decay
    m, v = _moments(m, v, grad + decay if mode == 0 else grad, beta1, beta2)
    first, second = (1 / one_minus_power(beta, step.item()) if bias_correction else 1 for beta in (beta1, beta2))
    update = m * first / (np.sqrt(v * second) + eps)
    var = var - (update + decay if mode == 1 else update) * lr
    return var, m, v, average(s, var, ema_decay)
