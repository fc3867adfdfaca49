import math

import torch


def _affine(x, scale, shift):
    return x if (scale, shift) == (1, 0) else scale * x + shift


def exp(x, *, base, scale, shift):
    exponent = _affine(x, scale, shift)
    return torch.exp(exponent if base == -1 else exponent * math.log(base))


def expm1(x):
    return torch.expm1(x)


def log(x, *, base, scale, shift):
    natural = torch.log(_affine(x, scale, shift))
    return natural if base == -1 else natural / math.log(base)


def log1p(x):
    return torch.log1p(x)


def log_add_exp(x1, x2, *, base, scale, shift):
    if (base, scale, shift) == (-1, 1, 0):
        return torch.logaddexp(x1, x2)
    unit = 1 if abs(base) == 1 else math.log(base)
    return torch.maximum(x1, x2) + torch.log1p(torch.exp(unit * (shift - scale * torch.abs(x1 - x2)))) / unit


def xlogy(x1, x2):
    return torch.xlogy(x1, x2)


def xlog1py(x, y):
    return torch.special.xlog1py(x, y)


def pow_(x1, x2):
    return torch.pow(x1, x2)


def pows(x1, x2):
    return torch.pow(x1, x2.item())


def power(x, *, power, scale, shift):
    return torch.pow(_affine(x, scale, shift), power)
