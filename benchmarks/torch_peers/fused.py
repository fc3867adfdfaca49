from functools import reduce

import torch


def accumulate_nv2(x, *, N):
    return reduce(torch.add, x)


def add_n(x, *, N):
    return reduce(torch.add, x)


def eltwise(x, *, N, mode, coeff):
    if mode == 1 and coeff:
        x = [weight * each for weight, each in zip(coeff, x, strict=True)]
    return reduce([torch.mul, torch.add, torch.maximum][mode], x)


def mul_addn(x1, x2, *, N):
    return torch.bmm(torch.cat(x1, dim=2), torch.cat(x2, dim=1))


def add_mat_mat_elements(c, a, b, beta, alpha):
    return torch.addcmul(beta.item() * c, a, b, value=alpha.item())


def addcdiv(input_data, x1, x2, value):
    return torch.addcdiv(input_data, x1, x2, value=value.item())


def addcmul(input_data, x1, x2, value):
    return torch.addcmul(input_data, x1, x2, value=value.item())


def axpy(x1, x2, *, alpha):
    if x1.is_floating_point():
        return torch.add(x1, x2, alpha=alpha)
    return torch.add(x1.double(), x2.double(), alpha=alpha).to(x1.dtype)


def axpy_v2(x1, x2, alpha):
    return x1 + alpha * x2 if x1.dtype == torch.bool else torch.addcmul(x1, alpha, x2)


def fused_mul_add(x1, x2, x3):
    return torch.addcmul(x3, x1, x2)


def fused_mul_add_add(x1, x2, x3, x4):
    return torch.addcmul(x3, x1, x2) + x4


def fused_mul_add_n(x1, x2, x3):
    return torch.add(x2, x1, alpha=x3.item())


def lerp(start, end, weight):
    return torch.lerp(start, end, weight)


def masked_scale(x, mask, *, value):
    return x * mask * value


def scale(x, scale, bias=None, *, axis, num_axes, scale_from_blob):
    trailing = (1,) * (x.ndim - axis % x.ndim - scale.ndim) if scale.numel() > 1 else ()
    scale = scale.reshape(scale.shape + trailing)
    return x * scale if bias is None else torch.addcmul(bias.reshape(scale.shape), x, scale)
