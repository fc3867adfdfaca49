import torch
from torch.nn import functional


def apply_proximal_gradient_descent(var, alpha, l1, l2, delta, *, use_locking):
    return functional.softshrink(var - alpha * delta, (alpha * l1).item()) / (1 + alpha * l2)


def apply_proximal_adagrad(var, accum, lr, l1, l2, grad, *, use_locking):
    accum = torch.addcmul(accum, grad, grad)
    eta = lr * accum.rsqrt()
    moved = var - eta * grad
    return moved.sign() * torch.relu(moved.abs() - eta * l1) / (1 + eta * l2), accum


def inplace_apply_adagrad_da(
    var, gradient_accumulator, gradient_squared_accumulator, grad, lr, l1, l2, global_step, *, use_locking
):
    total, squares = gradient_accumulator + grad, torch.addcmul(gradient_squared_accumulator, grad, grad)
    shrunk = functional.softshrink(total, (l1 * global_step).item())
    return -lr * shrunk / (squares.sqrt() + l2 * global_step * lr), total, squares


def _ftrl(var, accum, linear, grad, pull, lr, l1, l2, lr_power):
    total = torch.addcmul(accum, grad, grad)
    scale = total.pow(-lr_power.item())
    linear = linear + pull - (scale - accum.pow(-lr_power.item())) * var / lr
    return -functional.softshrink(linear, l1.item()) / (scale / lr + 2 * l2), total, linear


def apply_ftrl(var, accum, linear, grad, lr, l1, l2, lr_power, *, use_locking):
    return _ftrl(var, accum, linear, grad, grad, lr, l1, l2, lr_power)


def apply_ftrl_v2(var, accum, linear, grad, lr, l1, l2, l2_shrinkage, lr_power, *, use_locking):
    return _ftrl(var, accum, linear, grad, grad + 2 * l2_shrinkage * var, lr, l1, l2, lr_power)


inplace_apply_proximal_adagrad = apply_proximal_adagrad
