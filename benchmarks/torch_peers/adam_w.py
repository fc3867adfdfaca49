import torch

from benchmarks.torch_peers.adam import _moments


def apply_adam_w(
    var, m, v, beta1_power, beta2_power, lr, weight_decay, beta1, beta2, epsilon, grad, max_grad_norm, **attrs
):
    m, v = _moments(m, v, -grad if attrs["maximize"] else grad, beta1, beta2)
    peak = torch.maximum(v, max_grad_norm) if attrs["amsgrad"] and max_grad_norm is not None else v
    denominator = torch.sqrt(peak / (1 - beta2_power * beta2)) + epsilon
    return var * (1 - lr * weight_decay) - lr / (1 - beta1_power * beta1) * m / denominator, m, v


def apply_adam_w_v2(var, m, v, grad, step, max_grad_norm, *, lr, beta1, beta2, weight_decay, eps, amsgrad, maximize):
    t = step.item() + 1
    m, v = _moments(m, v, -grad if maximize else grad, beta1, beta2)
    if amsgrad:
        max_grad_norm = torch.maximum(max_grad_norm, v)
    denominator = torch.sqrt((max_grad_norm if amsgrad else v) / (1 - beta2**t)) + eps
    var = torch.addcdiv(var * (1 - lr * weight_decay), m, denominator, value=-lr / (1 - beta1**t))
    return (var, m, v) if max_grad_norm is None else (var, m, v, max_grad_norm)


def apply_fused_ema_adam(
    grad, var, m, v, s, step, *, lr, ema_decay, beta1, beta2, eps, mode, bias_correction, weight_decay
):
    first, second = (1 - beta ** step.item() if bias_correction else 1 for beta in (beta1, beta2))
    m, v = _moments(m, v, grad.add(var, alpha=weight_decay) if mode == 0 else grad, beta1, beta2)
    decayed = var * (1 - lr * weight_decay) if mode == 1 else var
    var = torch.addcdiv(decayed, m, torch.sqrt(v / second) + eps, value=-lr / first)
    return var, m, v, torch.lerp(var, s, ema_decay)
