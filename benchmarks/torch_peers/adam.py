import torch


def _moments(m, v, grad, beta1, beta2):
    return torch.lerp(grad, m, beta1), torch.lerp(grad * grad, v, beta2)


def apply_adam(var, m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad, *, use_locking, use_nesterov):
    m, v = _moments(m, v, grad, beta1, beta2)
    rate = lr * torch.sqrt(1 - beta2_power) / (1 - beta1_power)
    return var - rate * (torch.lerp(grad, m, beta1) if use_nesterov else m) / (v.sqrt() + epsilon), m, v


def apply_adam_v2(
    var, m, v, lr, beta1, beta2, epsilon, grad, max_grad_norm, global_grad_norm, weight_decay, step_size, *, adam_mode
):
    if adam_mode == "adam" and max_grad_norm is not None and max_grad_norm > 0 and global_grad_norm > 1:
        grad = grad / global_grad_norm
    m, v = _moments(m, v, grad, beta1, beta2)
    rate = lr if adam_mode == "adam" or step_size is None else step_size
    return var * (1 - lr * weight_decay.relu()) - rate * m / (v.sqrt() + epsilon), m, v


def apply_adamax(var, m, v, beta1_power, lr, beta1, beta2, epsilon, grad, *, use_locking):
    m, v = torch.lerp(grad, m, beta1), torch.maximum(v * beta2, grad.abs())
    return var - lr / (1 - beta1_power) * m / (v + epsilon), m, v


apply_adam_d = apply_adam
