"""Where torch lacks the function, its users call scipy."""

import scipy.special
import torch


def erf(x):
    return torch.erf(x)


def erfc(x):
    return torch.erfc(x)


def ndtri(x):
    return torch.special.ndtri(x)


def bessel_i0e(x):
    return torch.special.i0e(x)


def bessel_i1e(x):
    return torch.special.i1e(x)


def dawsn(x):
    return torch.from_numpy(scipy.special.dawsn(x.numpy()))


def expint(x):
    return torch.where(x < 0, torch.nan, torch.from_numpy(scipy.special.expi(x.numpy())))


def fresnel_sin(x):
    return torch.from_numpy(scipy.special.fresnel(x.numpy())[0])


def fresnel_cos(x):
    return torch.from_numpy(scipy.special.fresnel(x.numpy())[1])


def spence(x):
    return torch.from_numpy(scipy.special.spence(x.numpy()))


def lgamma(x):
    return torch.lgamma(x)


def digamma(x):
    return torch.digamma(x)


def zeta(x, q):
    return torch.special.zeta(x, q)
