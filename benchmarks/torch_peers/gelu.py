import torch
from torch.nn import functional


def gelu(x):
    return functional.gelu(x, approximate="tanh")


def gelu_grad(dy, x, y):
    return torch.ops.aten.gelu_backward(dy, x, approximate="tanh")


def gelu_v2(x, *, approximate):
    return functional.gelu(x, approximate=approximate)


def gelu_grad_v2(dy, x, *, approximate):
    return torch.ops.aten.gelu_backward(dy, x, approximate=approximate)


def fast_gelu_v2(x):
    gap = torch.clamp(0.7071 * x.abs(), max=1.769) - 1.769
    return x * (torch.sign(x + 1e-12) * (0.5 - 0.1444 * gap.square()) + 0.5)


def erfinv(input_x):
    return torch.erfinv(input_x)
