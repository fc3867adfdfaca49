import torch


def bitwise_and(x1, x2):
    return x1 & x2


def bitwise_or(x1, x2):
    return torch.bitwise_or(x1, x2)


def bitwise_xor(x1, x2):
    return x1 ^ x2


def bitwise_not(self):
    return ~self


def invert(x):
    return ~x


def left_shift(x, y):
    return x << y


def right_shift(x, y):
    return x >> y.clamp(0, 8 * y.itemsize - 1)


def population_count(x):
    bits = x.view(torch.int16)
    bits = bits - ((bits >> 1) & 0x5555)
    bits = (bits & 0x3333) + ((bits >> 2) & 0x3333)
    bits = (bits + (bits >> 4)) & 0x0F0F
    return ((bits + (bits >> 8)) & 0x1F).to(torch.uint8)


def logical_and(x1, x2):
    return torch.logical_and(x1, x2)


def logical_or(x1, x2):
    return torch.logical_or(x1, x2)


def logical_not(x):
    return torch.logical_not(x)
