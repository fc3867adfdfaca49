import torch


def maximum(x1, x2):
    return torch.maximum(x1, x2)


def minimum(x1, x2):
    return torch.minimum(x1, x2)


def nan_to_num(x, *, nan, posinf, neginf):
    return torch.nan_to_num(x, nan, posinf, neginf)


def select(condition, x1, x2):
    return torch.where(condition.reshape(condition.shape + (1,) * (x1.ndim - condition.ndim)), x1, x2)


def select_v2(condition, then, else_):
    return torch.where(condition, then, else_)
