import torch


def equal(x1, x2):
    return x1 == x2


def not_equal(x1, x2):
    return x1 != x2


def greater(x1, x2):
    return x1 > x2


def greater_equal(x1, x2):
    return x1 >= x2


def less(x1, x2):
    return x1 < x2


def less_equal(x1, x2):
    return x1 <= x2


def is_finite(x):
    return torch.isfinite(x)


def is_inf(x):
    return torch.isinf(x)


def is_nan(x):
    return torch.isnan(x)


def is_neg_inf(x):
    return torch.isneginf(x)


def is_pos_inf(x):
    return torch.isposinf(x)


def signbit(x):
    return torch.signbit(x)


def approximate_equal(x1, x2, *, tolerance):
    return torch.abs(x1 - x2) < tolerance


def is_close(x1, x2, *, rtol, atol, equal_nan):
    if not x1.is_floating_point():
        x1, x2 = x1.double(), x2.double()
    return torch.isclose(x1, x2, rtol, atol, equal_nan)
