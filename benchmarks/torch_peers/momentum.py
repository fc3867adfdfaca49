import torch


def apply_gradient_descent(var, alpha, delta, *, use_locking):
    return var - alpha * delta


def apply_momentum(var, accum, lr, grad, momentum, *, use_nesterov, use_locking):
    accum = accum * momentum + grad
    return var - lr * (grad + accum * momentum if use_nesterov else accum), accum


def fused_mul_apply_momentum(var, accum, lr, x1, momentum, x2, **attrs):
    return apply_momentum(var, accum, lr, x1 * x2, momentum, **attrs)


def fused_mul_apply_momentum_extern(var, accum, lr, x1, momentum, x2, var_copy, *, use_nesterov, use_locking):
    grad = x1 * x2
    accum = accum * momentum + grad
    step = lr * (grad + accum * momentum if use_nesterov else accum)
    return var - step, var_copy - step, accum


def apply_keras_momentum(var, accum, lr, grad, momentum, *, use_locking, use_nesterov):
    descent = lr * grad
    accum = accum * momentum - descent
    return var + (accum * momentum - descent if use_nesterov else accum), accum


def fused_mul_apply_keras_momentum(var, accum, lr, x1, momentum, x2, **attrs):
    return apply_keras_momentum(var, accum, lr * x2, x1, momentum, **attrs)


def sgd(parameters, gradient, learning_rate, accum, momentum, stat, *, dampening, weight_decay, nesterov):
    if weight_decay:
        gradient = gradient.add(parameters, alpha=weight_decay)
    velocity = accum * momentum + (gradient * (1 - (1 - stat) * dampening) if dampening else gradient)
    parameters = parameters - learning_rate * (gradient + velocity * momentum if nesterov else velocity)
    return (parameters, velocity, torch.zeros_like(stat)) if momentum else (parameters, accum, stat)


def inplace_apply_power_sign(var, m, lr, logbase, sign_decay, beta, grad, *, use_locking):
    m = torch.lerp(grad, m, beta)
    return var - lr * grad * torch.exp(logbase * sign_decay * m.sign() * grad.sign()), m


inplace_apply_momentum = apply_momentum
inplace_apply_keras_momentum = apply_keras_momentum
