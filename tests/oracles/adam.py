"""The Adam family, and the pieces of LAMB and LARS. Each returns its outputs, then what else it updates."""

import gmpy2
from gmpy2 import mpfr, sqrt

from tests.oracles.harness import ONE, ZERO, nearest, oracle, total, unstated
from tests.oracles.neural import ANY, any_zero, at_pole, average, clamp, larger, moved_toward, outruns_float64


def _correction(beta, step):
    return total(ONE, -(beta ** mpfr(step)))


def _corrections_overflow(step, *betas):
    """Only a negative step or a beta above 1 does this. A power that underflows is ordinary, and is checked."""
    return any(outruns_float64(beta, step) and (abs(beta) > 1) == (step > 0) for beta in betas)


# Adam with its coefficients given one by one: input0 to input4 are gradient, v, m, weight and learning rate.


def _moments(grad, v, m, m_keep, m_take, v_keep, v_take):
    return total(grad * grad * v_take, v * v_keep), m * m_keep + grad * m_take


@oracle
def adam_apply_one(input0, input1, input2, input3, input4, mul0_x, mul1_x, mul2_x, mul3_x, add2_y):
    v, m = _moments(input0, input1, input2, mul0_x, mul1_x, mul2_x, mul3_x)
    scale = total(sqrt(v), add2_y)
    return v, m, ANY if at_pole(scale, add2_y) else total(input3, -(m / scale * input4))


@oracle
def adam_apply_one_assign(input0, input1, input2, input3, input4, mul0_x, mul1_x, mul2_x, mul3_x, add2_y):
    return adam_apply_one(input0, input1, input2, input3, input4, mul0_x, mul1_x, mul2_x, mul3_x, add2_y)


@oracle
def adam_apply_one_with_decay(input0, input1, input2, input3, input4, mul0_x, mul1_x, mul2_x, mul3_x, mul4_x, add2_y):
    v, m = _moments(input0, input1, input2, mul0_x, mul1_x, mul2_x, mul3_x)
    return v, m, total(input3, -(total(m / total(sqrt(v), add2_y), input3 * mul4_x) * input4))


@oracle
def adam_apply_one_with_decay_assign(
    input0, input1, input2, input3, input4, mul0_x, mul1_x, mul2_x, mul3_x, mul4_x, add2_y
):
    return adam_apply_one_with_decay(
        input0, input1, input2, input3, input4, mul0_x, mul1_x, mul2_x, mul3_x, mul4_x, add2_y
    )


# Adam


@oracle
def apply_adam(
    var, m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad, *, use_locking=False, use_nesterov=False
):
    m, v = moved_toward(m, grad, beta1), moved_toward(v, grad * grad, beta2)
    rate = sqrt(ONE - beta2_power) * lr / (ONE - beta1_power)
    direction = average(m, grad, beta1) if use_nesterov else m
    return tuple(map(any_zero, (total(var, -(rate * direction / total(sqrt(v), epsilon))), m, v)))


@oracle
def apply_adam_d(
    var, m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad, *, use_locking=False, use_nesterov=False
):
    return apply_adam(var, m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad, use_nesterov=use_nesterov)


@oracle
def apply_adam_v2(
    var, m, v, lr, beta1, beta2, epsilon, grad, max_grad_norm, global_grad_norm, weight_decay, step_size,
    *, adam_mode="adam",
):  # fmt: skip
    clips = adam_mode == "adam" and max_grad_norm is not None and max_grad_norm > 0
    if clips and 1 < global_grad_norm <= nearest(1e30, "float32"):
        grad /= global_grad_norm
    m, v = average(m, grad, beta1), average(v, grad * grad, beta2)
    update = m / total(sqrt(v), epsilon)
    if adam_mode == "adam":
        step = (total(update, var * weight_decay) if weight_decay > 0 else update) * lr
    else:
        step = update * (lr if step_size is None else step_size)
        step = total(step, var * weight_decay * lr) if weight_decay > 0 else step
    return total(var, -step), m, v


@oracle
def apply_adam_w(
    var, m, v, beta1_power, beta2_power, lr, weight_decay, beta1, beta2, epsilon, grad, max_grad_norm,
    *, amsgrad=False, maximize=False,
):  # fmt: skip
    grad = -grad if maximize else grad
    m, v = average(m, grad, beta1), average(v, grad * grad, beta2)
    peak = larger(v, max_grad_norm) if amsgrad and max_grad_norm is not None else v
    scale = total(sqrt(peak / (ONE - beta2_power * beta2)), epsilon)
    return total(var * (ONE - lr * weight_decay), lr / (beta1_power * beta1 - ONE) * m / scale), m, v


@oracle
def apply_adam_w_v2(
    var, m, v, grad, step, max_grad_norm,
    *, lr=0.1, beta1=0.1, beta2=0.1, weight_decay=0.1, eps=1e-08, amsgrad=False, maximize=False,
):  # fmt: skip
    grad = -grad if maximize else grad
    m, v = average(m, grad, beta1), average(v, grad * grad, beta2)
    if amsgrad:
        max_grad_norm = larger(max_grad_norm, v)
    if _corrections_overflow(step + 1, beta1, beta2):
        return unstated(), m, v, max_grad_norm
    scale = total(sqrt(max_grad_norm if amsgrad else v) / sqrt(_correction(beta2, step + 1)), eps)
    rate = lr / total(beta1 ** mpfr(step + 1), -ONE)
    return total(var * (ONE - lr * weight_decay), rate * (m / scale)), m, v, max_grad_norm


@oracle
def apply_adamax(var, m, v, beta1_power, lr, beta1, beta2, epsilon, grad, *, use_locking=False):
    m, v = average(m, grad, beta1), larger(v * beta2, abs(grad))
    return total(var, -(m * (lr / (ONE - beta1_power)) / (v + epsilon))), m, v


@oracle
def apply_fused_ema_adam(
    grad, var, m, v, s, step,
    *, lr=0.001, ema_decay=0.9999, beta1=0.9, beta2=0.999, eps=1e-08, mode=1, bias_correction=True, weight_decay=0.0,
):  # fmt: skip
    if mode == 0:
        grad += weight_decay * var
    m, v = average(m, grad, beta1), average(v, grad * grad, beta2)
    if bias_correction and _corrections_overflow(step, beta1, beta2):
        return unstated(), m, v, unstated()
    first, second = (_correction(beta1, step), _correction(beta2, step)) if bias_correction else (ONE, ONE)
    update = m / first / total(sqrt(v / second), eps)
    var = total(var, -((total(update, weight_decay * var) if mode == 1 else update) * lr))
    return var, m, v, average(s, var, ema_decay)


# LAMB and LARS


@oracle
def lamb_apply_optimizer_assign(
    grad, inputv, inputm, input3, mul0_x, mul1_x, mul2_x, mul3_x, add2_y, steps, do_use_weight, weight_decay_rate
):
    v, m = _moments(grad, inputv, inputm, mul0_x, mul1_x, mul2_x, mul3_x)
    if _corrections_overflow(steps, mul0_x, mul2_x):
        return unstated(), v, m
    # Powers by way of the logarithm, so a negative base gives NaN even for a whole number of steps.
    first, second = (total(ONE, -gmpy2.exp(gmpy2.log(beta) * steps)) for beta in (mul0_x, mul2_x))
    return total(input3 * weight_decay_rate * do_use_weight, m / first / total(sqrt(v / second), add2_y)), v, m


@oracle
def lamb_apply_weight_assign(input0, input1, input2, input3, input_param):
    return lamb_update_with_lr_v2(input0, input1, input2, input3, input_param, ZERO, ONE)


def _lamb_next(squared, v, v_correction, grad, m, m_correction, m_keep, m_take, v_keep, v_take, epsilon):
    """The update with epsilon inside the root, both moments, and the update with epsilon outside it."""
    v, m = v * v_keep + squared * v_take, m * m_keep + grad * m_take
    mean, variance = m / m_correction, v / v_correction
    return mean / sqrt(total(variance, epsilon)), m, v, mean / total(sqrt(variance), epsilon)


@oracle
def lamb_next_m_v(
    input_mul3, input_mul2, input_realdiv1, input_mul1, input_mul0, input_realdiv0, input_mul4,
    mul0_x, mul1_sub, mul2_x, mul3_sub1, mul4_x, add2_y,
):  # fmt: skip
    state = input_mul3, input_mul2, input_realdiv1, input_mul1, input_mul0, input_realdiv0
    inside, m, v, outside = _lamb_next(*state, mul0_x, mul1_sub, mul2_x, mul3_sub1, add2_y)
    return total(input_mul4 * mul4_x, inside), m, v, outside


@oracle
def lamb_next_m_v_with_decay(
    input_mul3, input_mul2, input_realdiv1, input_mul1, input_mul0, input_realdiv0, input_mul4,
    mul0_x, mul1_sub, mul2_x, mul3_sub1, mul4_x, add2_y,
):  # fmt: skip
    state = input_mul3, input_mul2, input_realdiv1, input_mul1, input_mul0, input_realdiv0
    inside, m, v, outside = _lamb_next(*state, mul0_x, mul1_sub, mul2_x, mul3_sub1, add2_y)
    return total(input_mul4 * mul4_x, inside), m, v, total(input_mul4 * mul4_x, outside)


@oracle
def lamb_next_right(input_square, input_mul2, mul2_x, mul3_x, truediv1_recip, add2_y):
    v = total(input_mul2 * mul2_x, input_square * input_square * mul3_x)
    return v, total(sqrt(v * truediv1_recip), add2_y)


@oracle
def lamb_update_with_lr(
    input_greater1, input_greater_realdiv, input_realdiv, input_mul0, input_mul1, input_sub,
    greater_y, select_e, minimum_y,
):  # fmt: skip
    trusted = input_greater1 > greater_y and input_greater_realdiv > greater_y
    ratio = clamp(input_greater_realdiv / input_realdiv if trusted else select_e, greater_y, minimum_y)
    return total(input_sub, -(ratio * input_mul0 * input_mul1))


@oracle
def lamb_update_with_lr_v2(x1, x2, x3, x4, x5, greater_y, select_e):
    ratio = x1 / x2 if x1 > greater_y and x2 > greater_y else select_e
    return total(x5, -(x3 * ratio * x4))


@oracle
def lars_v2_update(
    w, g, w_square_sum, g_square_sum, weight_decay, learning_rate, *, hyperpara=0.001, epsilon=1e-05, use_clip=False
):
    w_norm, g_norm = sqrt(abs(w_square_sum)), sqrt(abs(g_square_sum))
    trust = w_norm * hyperpara / total(g_norm, w_norm * weight_decay, epsilon)
    return (w * weight_decay + g) * (clamp(trust / learning_rate, ZERO, ONE) if use_clip else trust)
