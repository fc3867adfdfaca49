import torch

from benchmarks.torch_peers import core


def apply_adagrad_d(var, accum, lr, grad, **attrs):
    return core.apply_adagrad(var, accum, lr, grad, **attrs)


def inplace_apply_adagrad_v2(var, accum, lr, grad, *, epsilon, update_slots, use_locking):
    if update_slots:
        accum = torch.addcmul(accum, grad, grad)
    return var - lr * grad / (accum.sqrt() + epsilon), accum


def apply_adadelta(var, accum, accum_update, lr, rho, epsilon, grad, *, use_locking):
    accum = torch.lerp(grad * grad, accum, rho)
    update = grad * torch.sqrt((accum_update + epsilon) / (accum + epsilon))
    return var - lr * update, accum, torch.lerp(update * update, accum_update, rho)


def apply_rms_prop(var, ms, mom, lr, rho, momentum, epsilon, grad, *, use_locking):
    ms = torch.lerp(grad * grad, ms, rho)
    mom = mom * momentum + lr * grad / torch.sqrt(ms + epsilon)
    return var - mom, ms, mom


def apply_centered_rms_prop(var, mg, ms, mom, lr, rho, momentum, epsilon, grad, *, use_locking):
    mg, ms = torch.lerp(grad, mg, rho), torch.lerp(grad * grad, ms, rho)
    mom = mom * momentum + lr * grad / torch.sqrt(torch.addcmul(ms, mg, mg, value=-1) + epsilon)
    return var - mom, mg, ms, mom


inplace_apply_adadelta = apply_adadelta
inplace_apply_centered_rms_prop = apply_centered_rms_prop
