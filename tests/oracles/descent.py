"""Optimizers outside the Adam family. Each returns its outputs, then what else it updates."""

from gmpy2 import sqrt

from tests.oracles.harness import ONE, ZERO, oracle, total, unstated
from tests.oracles.neural import ANY, any_zero, at_pole, average, exp, larger, moved_toward, outruns_float64, sign

# Plain descent and momentum


@oracle
def apply_gradient_descent(var, alpha, delta, *, use_locking=False):
    return var - delta * alpha


@oracle
def apply_momentum(var, accum, lr, grad, momentum, *, use_nesterov=False, use_locking=False):
    step, accum = _momentum_step(accum, lr, grad, momentum, use_nesterov)
    return total(var, -step), accum


def _momentum_step(accum, lr, grad, momentum, nesterov):
    accum = accum * momentum + grad
    return total(grad * lr, accum * momentum * lr) if nesterov else accum * lr, accum


@oracle
def inplace_apply_momentum(var, accum, lr, grad, momentum, *, use_nesterov=False, use_locking=False):
    return apply_momentum(var, accum, lr, grad, momentum, use_nesterov=use_nesterov)


@oracle
def fused_mul_apply_momentum(var, accum, lr, x1, momentum, x2, *, use_nesterov=False, use_locking=False):
    return apply_momentum(var, accum, lr, x1 * x2, momentum, use_nesterov=use_nesterov)


@oracle
def fused_mul_apply_momentum_extern(
    var, accum, lr, x1, momentum, x2, var_copy, *, use_nesterov=False, use_locking=False
):
    step, accum = _momentum_step(accum, lr, x1 * x2, momentum, use_nesterov)
    return total(var, -step), total(var_copy, -step), accum


@oracle
def apply_keras_momentum(var, accum, lr, grad, momentum, *, use_locking=False, use_nesterov=False):
    accum = total(accum * momentum, -(grad * lr))
    return total(var, accum * momentum, -(grad * lr)) if use_nesterov else total(var, accum), accum


@oracle
def inplace_apply_keras_momentum(var, accum, lr, grad, momentum, *, use_locking=False, use_nesterov=False):
    return apply_keras_momentum(var, accum, lr, grad, momentum, use_nesterov=use_nesterov)


@oracle
def fused_mul_apply_keras_momentum(var, accum, lr, x1, momentum, x2, *, use_locking=False, use_nesterov=False):
    return apply_keras_momentum(var, accum, lr, x1 * x2, momentum, use_nesterov=use_nesterov)


@oracle
def sgd(parameters, gradient, learning_rate, accum, momentum, stat, *, dampening=0.0, weight_decay=0.0, nesterov=False):
    if weight_decay != 0:
        gradient += parameters * weight_decay
    damped = [-(gradient * (ONE - stat) * dampening)] if dampening != 0 else []
    velocity = total(accum * momentum, gradient, *damped)
    direction = total(gradient, velocity * momentum) if nesterov else velocity
    return total(parameters, -(direction * learning_rate)), *((velocity, ZERO) if momentum != 0 else (accum, stat))


@oracle
def inplace_apply_power_sign(var, m, lr, logbase, sign_decay, beta, grad, *, use_locking=False):
    m = average(m, grad, beta)
    exponent = sign(m) * sign(grad) * (logbase * sign_decay)
    if outruns_float64(exp(ONE), logbase * sign_decay):
        return unstated(), m
    return total(var, -(exp(exponent) * grad * lr)), m


# Steps scaled by past squared gradients


@oracle
def apply_adagrad_d(var, accum, lr, grad, *, update_slots=True, use_locking=False):
    accum = accum + grad * grad if update_slots else accum
    return total(var, -(grad * lr / sqrt(accum))), accum


@oracle
def inplace_apply_adagrad_v2(var, accum, lr, grad, *, epsilon, update_slots=True, use_locking=False):
    accum = accum + grad * grad if update_slots else accum
    return total(var, -(grad / total(sqrt(accum), epsilon) * lr)), accum


@oracle
def apply_adadelta(var, accum, accum_update, lr, rho, epsilon, grad, *, use_locking=False):
    accum = average(accum, grad * grad, rho)
    update = sqrt(accum_update + epsilon) / sqrt(total(accum, epsilon)) * grad
    return total(var, -(update * lr)), accum, average(accum_update, update * update, rho)


@oracle
def inplace_apply_adadelta(var, accum, accum_update, lr, rho, epsilon, grad, *, use_locking=False):
    return apply_adadelta(var, accum, accum_update, lr, rho, epsilon, grad)


def _rms_step(var, mom, lr, momentum, grad, radicand, sizes):
    if at_pole(radicand, *sizes):
        return ANY, ANY
    mom = total(mom * momentum, grad * lr / sqrt(radicand))
    return total(var, -mom), mom


@oracle
def apply_rms_prop(var, ms, mom, lr, rho, momentum, epsilon, grad, *, use_locking=False):
    sizes = ms * rho, epsilon
    ms = average(ms, grad * grad, rho)
    var, mom = _rms_step(var, mom, lr, momentum, grad, total(ms, epsilon), sizes)
    return var, ms, mom


def _centered(mean, var, mg, ms, mom, lr, rho, momentum, epsilon, grad):
    new_mg, new_ms = mean(mg, grad, rho), mean(ms, grad * grad, rho)
    radicand = total(new_ms, -(new_mg * new_mg), epsilon)
    var, mom = _rms_step(var, mom, lr, momentum, grad, radicand, (ms * rho, new_ms, mg * new_mg, epsilon))
    return var, any_zero(new_mg), any_zero(new_ms), mom


@oracle
def apply_centered_rms_prop(var, mg, ms, mom, lr, rho, momentum, epsilon, grad, *, use_locking=False):
    return _centered(moved_toward, var, mg, ms, mom, lr, rho, momentum, epsilon, grad)


@oracle
def inplace_apply_centered_rms_prop(var, mg, ms, mom, lr, rho, momentum, epsilon, grad, *, use_locking=False):
    return _centered(average, var, mg, ms, mom, lr, rho, momentum, epsilon, grad)


# Steps with l1 and l2 regularisation


def _excess(x, band):
    return larger(total(x, -band), ZERO)


@oracle
def apply_proximal_gradient_descent(var, alpha, l1, l2, delta, *, use_locking=False):
    moved = var - delta * alpha
    return sign(moved) * _excess(abs(moved), alpha * l1) / (ONE + alpha * l2)


@oracle
def apply_proximal_adagrad(var, accum, lr, l1, l2, grad, *, use_locking=False):
    accum += grad * grad
    rate = lr / sqrt(accum)
    moved = total(var, -(rate * grad))
    if l1 != 0:
        moved = _excess(abs(moved), rate * l1) * (1 if moved >= 0 else -1)
    return moved / total(rate * l2, ONE), accum


@oracle
def inplace_apply_proximal_adagrad(var, accum, lr, l1, l2, grad, *, use_locking=False):
    return apply_proximal_adagrad(var, accum, lr, l1, l2, grad)


@oracle
def inplace_apply_adagrad_da(
    var, gradient_accumulator, gradient_squared_accumulator, grad, lr, l1, l2, global_step, *, use_locking=False
):
    summed, squares = gradient_accumulator + grad, gradient_squared_accumulator + grad * grad
    band = l1 * global_step
    shrunk = summed if l1 == 0 else _excess(summed, band) - _excess(-summed, band)
    return shrunk * -lr / total(sqrt(squares), l2 * global_step * lr), summed, squares


def _followed_leader(var, linear, gradient_terms, lr, l1, l2, grown, accum, exponent):
    if outruns_float64(grown, exponent) or outruns_float64(accum, exponent):
        return unstated(), unstated()
    new_power, old_power = grown**exponent, accum**exponent
    linear = total(linear, *gradient_terms, -(total(new_power, -old_power) * var / lr))
    if l1 < 0 and at_pole(linear, *gradient_terms):  # a negative l1 makes var jump where linear crosses 0
        return ANY, linear
    if not abs(linear) > l1:
        return ZERO, linear
    return total(sign(linear) * l1, -linear) / total(new_power / lr, 2 * l2), linear


@oracle
def apply_ftrl(var, accum, linear, grad, lr, l1, l2, lr_power, *, use_locking=False):
    grown = accum + grad * grad
    if accum < 0:  # upstream does not say what its powers are
        return unstated(), grown, unstated()
    var, linear = _followed_leader(var, linear, [grad], lr, l1, l2, grown, accum, -lr_power)
    return var, grown, linear


@oracle
def apply_ftrl_v2(var, accum, linear, grad, lr, l1, l2, l2_shrinkage, lr_power, *, use_locking=False):
    if lr <= 0:
        return var, accum, linear
    grown = accum + grad * grad
    gradient_terms = grad, var * 2 * l2_shrinkage
    var, linear = _followed_leader(var, linear, gradient_terms, lr, l1, l2, abs(grown), abs(accum), -lr_power)
    return var, grown, linear
