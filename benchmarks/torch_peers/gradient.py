import torch


def asin_grad(y, dy):
    return dy / torch.sqrt(1 - y * y)


def acos_grad(y, dy):
    return -dy / torch.sqrt(1 - y * y)


def atan_grad(y, dy):
    return dy / (1 + y * y)


def asinh_grad(y, dy):
    return dy / torch.cosh(y)


def tanh_grad(y, dy, *, complex_conj):
    return torch.ops.aten.tanh_backward(dy, y)


def inv_grad(x, grad):
    return -(grad * (x * x))


def sqrt_grad(y, dy):
    return torch.where(dy == 0, 0, 0.5 * dy / y)


def rsqrt_grad(y, dy):
    if y.dtype == torch.int32:
        return torch.div(dy.long() * y, -2, rounding_mode="trunc").int() * (y * y)
    if y.dtype == torch.int8:
        return (-0.5 * dy.double() * y.double() ** 3).int().to(torch.int8)
    return -0.5 * (dy * y) * (y * y)
