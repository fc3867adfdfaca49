import torch
from torch.nn import functional

aten = torch.ops.aten


def relu(x):
    return torch.relu(x)


def relu_grad(gradients, features):
    return aten.threshold_backward(gradients, features, 0)


def relu6(x):
    return functional.relu6(x)


def relu6_d(x, *, scale):
    return torch.clamp(x, 0, 6 * scale if x.is_floating_point() else int(6 * scale))


def relu6_grad(gradients, features):
    return aten.hardtanh_backward(gradients, features, 0, 6)


def squared_relu(x):
    return torch.relu(x).square()


def leaky_relu(x, *, negative_slope):
    return functional.leaky_relu(x, negative_slope)


def leaky_relu_grad(gradients, features, *, negative_slope):
    return aten.leaky_relu_backward(gradients, features, negative_slope, False)


def fused_bias_leaky_relu(x, bias, *, negative_slope, scale):
    return functional.leaky_relu(x + bias, negative_slope) * scale


def fused_bias_leaky_relu_grad(y_grad, features, *, negative_slope, scale):
    return aten.leaky_relu_backward(y_grad, features, negative_slope, False) * scale


def p_relu(x, weight):
    return functional.prelu(x, weight.flatten())


def p_relu_grad_update(grads, features, weights):
    per_channel = weights.reshape([-1] + [1] * (features.dim() - 2))
    return aten._prelu_kernel_backward(grads, features, per_channel)
