import torch

_DTYPES = {
    0: torch.float32, 1: torch.float16, 2: torch.int8, 3: torch.int32, 4: torch.uint8, 6: torch.int16, 7: torch.uint16,
    8: torch.uint32, 9: torch.int64, 10: torch.uint64, 11: torch.float64, 12: torch.bool, 27: torch.bfloat16,
}  # fmt: skip


def cast(x, *, dst_type):
    return x.to(_DTYPES[dst_type], copy=True)


def ada_cast(x, *, pixel):
    return torch.clamp(x.double() / pixel, max=65504)


def real(input, *, Tout):
    return input.clone()


def ones_like(x):
    return torch.ones_like(x)


def zero_op(x):
    return torch.zeros_like(x)
