import torch


def lamb_apply_optimizer_assign(
    grad, inputv, inputm, input3, mul0_x, mul1_x, mul2_x, mul3_x, add2_y, steps, do_use_weight, weight_decay_rate
):
    v = grad.square() * mul3_x + inputv * mul2_x
    m = inputm * mul0_x + grad * mul1_x
    update = m / (1 - mul0_x**steps) / (torch.sqrt(v / (1 - mul2_x**steps)) + add2_y)
    return update + input3 * (weight_decay_rate * do_use_weight), v, m


def lamb_apply_weight_assign(input0, input1, input2, input3, input_param):
    return input_param - (input0 / input1 if input0 > 0 and input1 > 0 else 1) * input2 * input3


def lamb_next_m_v(*inputs):
    return _next_m_v(*inputs, decay_both=False)


def lamb_next_m_v_with_decay(*inputs):
    return _next_m_v(*inputs, decay_both=True)


def _next_m_v(square, v, v_divisor, grad, m, m_divisor, weight, beta1, rest1, beta2, rest2, rate, epsilon, decay_both):
    v, m = v * beta2 + square * rest2, m * beta1 + grad * rest1
    first, second, decay = m / m_divisor, v / v_divisor, weight * rate
    update = first / (second.sqrt() + epsilon)
    return decay + first / torch.sqrt(second + epsilon), m, v, decay + update if decay_both else update


def lamb_next_right(input_square, input_mul2, mul2_x, mul3_x, truediv1_recip, add2_y):
    v = input_mul2 * mul2_x + input_square.square() * mul3_x
    return v, torch.sqrt(v * truediv1_recip) + add2_y


def lamb_update_with_lr(
    input_greater1,
    input_greater_realdiv,
    input_realdiv,
    input_mul0,
    input_mul1,
    input_sub,
    greater_y,
    select_e,
    minimum_y,
):
    trusted = input_greater1 > greater_y and input_greater_realdiv > greater_y
    ratio = input_greater_realdiv / input_realdiv if trusted else select_e
    return input_sub - ratio.minimum(minimum_y).maximum(greater_y) * input_mul0 * input_mul1


def lamb_update_with_lr_v2(x1, x2, x3, x4, x5, greater_y, select_e):
    return x5 - x3 * (x1 / x2 if x1 > greater_y and x2 > greater_y else select_e) * x4


def lars_v2_update(w, g, w_square_sum, g_square_sum, weight_decay, learning_rate, *, hyperpara, epsilon, use_clip):
    weight_norm, gradient_norm = w_square_sum.sqrt(), g_square_sum.sqrt()
    rate = hyperpara * weight_norm / (gradient_norm + weight_norm * weight_decay + epsilon)
    return (w * weight_decay + g) * (torch.clamp(rate / learning_rate, 0, 1) if use_clip else rate)
