import torch
from torch.nn import functional


def hard_sigmoid(input_x, *, alpha, beta):
    if input_x.is_floating_point() and abs(alpha - 1 / 6) < 1e-8 and beta == 0.5:
        return functional.hardsigmoid(input_x)
    return torch.clamp(alpha * input_x + beta, 0, 1)


def hard_sigmoid_grad(grads, input_x, *, alpha, beta):
    if abs(alpha - 1 / 6) < 1e-8 and beta == 0.5:
        return torch.ops.aten.hardsigmoid_backward(grads, input_x)
    line = alpha * input_x + beta
    return torch.where((line > 0) & (line < 1), grads * alpha, 0)


def hard_swish(x):
    return functional.hardswish(x)


def hard_swish_grad(grad_output, self):
    return torch.ops.aten.hardswish_backward(grad_output, self)


def hard_swish_grad_v2(gradOutput, self):
    return torch.ops.aten.hardswish_backward(gradOutput, self)
