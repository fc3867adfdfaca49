import torch
from torch.nn import functional

aten = torch.ops.aten


def softplus(x):
    return functional.softplus(x)


def bnll(x):
    return functional.softplus(x)


def softplus_grad(gradients, features):
    return aten.softplus_backward(gradients, features, 1, 20)


def softplus_v2(x, *, beta, threshold):
    return functional.softplus(x, beta, threshold)


def softplus_v2_grad(input_gradients, input_features, *, beta, threshold):
    return aten.softplus_backward(input_gradients, input_features, beta, threshold)


def log_sigmoid(x):
    return functional.logsigmoid(x)


def logsigmoid_grad(grads, features):
    return grads * torch.sigmoid(-features)


def mish(x):
    return functional.mish(x)


def mish_grad(grad, x, tanhx=None):
    if tanhx is None:
        return aten.mish_backward(grad, x)
    return grad * (tanhx + (1 - tanhx * tanhx) * x * torch.sigmoid(x))
