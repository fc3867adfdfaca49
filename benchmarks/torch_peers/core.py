import torch


def abs_grad(y, dy):
    return dy * torch.sign(y)


def acosh_grad(y, dy):
    return dy / torch.sqrt(y * y - 1)


def apply_adagrad(var, accum, lr, grad, *, update_slots, use_locking):
    if update_slots:
        accum = accum + grad * grad
    return var - lr * grad / torch.sqrt(accum), accum


def add_abs(a, b):
    return a + torch.abs(b)


def hypot(x1, x2):
    return torch.hypot(x1, x2)
