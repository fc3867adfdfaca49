import torch
from torch.nn import functional

aten = torch.ops.aten


def sigmoid(x):
    return torch.sigmoid(x)


def sigmoid_grad(y, dy, *, complex_conj):
    return aten.sigmoid_backward(dy, y)


def swish(x, *, scale):
    return functional.silu(x) if scale == 1 else x * torch.sigmoid(scale * x)


def swish_grad(grad, x, y, *, scale):
    return aten.silu_backward(grad, x if scale == 1 else scale * x)


def silu_grad(dy, x):
    return aten.silu_backward(dy, x)


def fast_gelu(x):
    return x * torch.sigmoid(1.702 * x)


def fast_gelu_grad(dy, x):
    return aten.silu_backward(dy, 1.702 * x)


def softsign(x):
    return functional.softsign(x)


def softsign_grad(gradients, features):
    return gradients / (1 + features.abs()).square()
