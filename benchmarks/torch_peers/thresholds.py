import torch
from torch.nn import functional

aten = torch.ops.aten


def heaviside(input, values):
    return torch.heaviside(input, values)


def threshold(x, *, threshold):
    return (x > threshold).to(x.dtype)


def threshold_v2(x, threshold, value=None):
    return functional.threshold(x, threshold.item(), 0 if value is None else value.item())


def threshold_grad_v2_d(gradients, features, *, threshold):
    return aten.threshold_backward(gradients, features, threshold)


def hard_shrink(input_x, *, lambd):
    return functional.hardshrink(input_x, lambd)


def hard_shrink_grad(gradients, features, *, lambd):
    return aten.hardshrink_backward(gradients, features, lambd)


def softshrink(input_x, *, lambd):
    return functional.softshrink(input_x, lambd)


def soft_shrink_grad(input_grad, input_x, *, lambd):
    return aten.softshrink_backward(input_grad, input_x, lambd)


def shrink(input_x, *, lambd, bias):
    return torch.where(input_x.abs() > lambd, input_x - bias * input_x.sign(), 0)


def hardtanh_grad(result, grad, *, min_val, max_val):
    return aten.hardtanh_backward(grad, result, min_val, max_val)
