import torch


def ceil(x):
    return torch.ceil(x)


def floor(x):
    return torch.floor(x)


def trunc(input_x):
    return torch.trunc(input_x)


def rint(x):
    return torch.round(x)


def round_(x, *, decimals):
    if x.is_floating_point():
        return torch.round(x, decimals=decimals)
    return x.clone() if decimals >= 0 else torch.round(x.double(), decimals=decimals).to(x.dtype)
