"""One step of each optimizer against torch.optim in float64, wherever torch has the same rule.

Every number here is a short binary fraction, so products such as beta^3 or lr * buffer are exact in float32 and
both sides start from the same state.
"""

import math

import numpy as np
import pytest

import opgolden

torch = pytest.importorskip("torch")
each = pytest.mark.parametrize
on_and_off = (False, True)

_rng = np.random.default_rng(0)
VAR, GRAD, MEAN = _rng.integers(-128, 129, (3, 200)) / 64
ROOT, SPREAD, PEAK = _rng.integers(1, 129, (3, 200)) / 64
SQUARES = ROOT**2
LR, BETA1, BETA2, EPS, DECAY, STEP = 0.125, 0.75, 0.875, 2**-6, 0.0625, 3
LATE = 10**6  # the step at which torch's bias correction has died away
COEFFICIENTS = BETA1, 1 - BETA1, BETA2, 1 - BETA2


def golden(op, *inputs, **named):
    tensors = [x if x is None or isinstance(x, np.int64) else np.atleast_1d(np.float32(x)) for x in inputs]
    outputs = opgolden.run(op, *tensors, **named, output_dtype="float64")
    return outputs if isinstance(outputs, tuple) else (outputs,)


def torch_step(name, state, **settings):
    """The new weights, then the new state in the order given, less the count of steps."""
    weights = torch.tensor(VAR, requires_grad=True)
    weights.grad = torch.tensor(GRAD)
    optimizer = getattr(torch.optim, name)([weights], lr=LR, **settings)
    held = {key: value if value is None else torch.tensor(value, dtype=torch.float64) for key, value in state.items()}
    optimizer.state[weights] = held
    optimizer.step()
    return weights.detach().numpy(), *(held[key].numpy() for key in state if key != "step")


def torch_momentum(buffer=MEAN, **settings):
    return torch_step("SGD", {"momentum_buffer": buffer}, momentum=BETA1, **settings)


def torch_adagrad(eps=0):
    return torch_step("Adagrad", {"step": STEP - 1, "sum": SQUARES}, eps=eps)


def torch_adam(name="Adam", step=STEP, eps=EPS, **settings):
    state = {"step": step - 1, "exp_avg": MEAN, "exp_avg_sq": SQUARES}
    state |= {"max_exp_avg_sq": PEAK} if settings.get("amsgrad") else {}
    return torch_step(name, state, betas=(BETA1, BETA2), eps=eps, **settings)


def assert_same(got, wanted):
    np.testing.assert_allclose(np.stack(got), np.stack(wanted), rtol=1e-12, atol=1e-13)


def test_gradient_descent():
    assert_same(golden("apply_gradient_descent", VAR, LR, GRAD), torch_step("SGD", {}))


def test_proximal_gradient_descent_without_regularisation():
    assert_same(golden("apply_proximal_gradient_descent", VAR, LR, 0, 0, GRAD), torch_step("SGD", {}))


@each("nesterov", on_and_off)
@each("op", ["apply_momentum", "inplace_apply_momentum", "fused_mul_apply_momentum"])
def test_momentum(op, nesterov):
    rest = (GRAD * 4, BETA1, 0.25) if op.startswith("fused") else (GRAD, BETA1)
    assert_same(golden(op, VAR, MEAN, LR, *rest, use_nesterov=nesterov), torch_momentum(nesterov=nesterov))


@each("nesterov", on_and_off)
def test_momentum_with_a_copy_of_the_weights(nesterov):
    var, buffer = torch_momentum(nesterov=nesterov)
    inputs = VAR, MEAN, LR, GRAD * 4, BETA1, 0.25
    got = golden("fused_mul_apply_momentum_extern", *inputs, var_copy=np.float16(VAR + 1), use_nesterov=nesterov)
    assert_same(got, (var, var + 1, buffer))


@each("nesterov", on_and_off)
@each("op", ["apply_keras_momentum", "inplace_apply_keras_momentum", "fused_mul_apply_keras_momentum"])
def test_keras_momentum_keeps_the_buffer_times_minus_lr(op, nesterov):
    var, buffer = torch_momentum(nesterov=nesterov)
    rest = (GRAD * 4, BETA1, 0.25) if op.startswith("fused") else (GRAD, BETA1)
    assert_same(golden(op, VAR, -LR * MEAN, LR, *rest, use_nesterov=nesterov), (var, -LR * buffer))


@each("first_step", on_and_off)
@each("settings", [{}, {"dampening": 0.25, "weight_decay": DECAY}, {"nesterov": True, "weight_decay": DECAY}], ids=str)
def test_sgd(settings, first_step):
    zeros = np.zeros_like(VAR)
    got = golden("sgd", VAR, GRAD, LR, zeros if first_step else MEAN, BETA1, zeros + first_step, **settings)
    assert_same(got, (*torch_momentum(None if first_step else MEAN, **settings), zeros))


@each("op", ["apply_adagrad", "apply_adagrad_d"])
def test_adagrad(op):
    assert_same(golden(op, VAR, SQUARES, LR, GRAD), torch_adagrad())


def test_adagrad_with_epsilon():
    assert_same(golden("inplace_apply_adagrad_v2", VAR, SQUARES, LR, GRAD, epsilon=EPS), torch_adagrad(EPS))


@each("op", ["apply_proximal_adagrad", "inplace_apply_proximal_adagrad"])
def test_proximal_adagrad_without_regularisation(op):
    assert_same(golden(op, VAR, SQUARES, LR, 0, 0, GRAD), torch_adagrad())


@each(("op", "penalties"), [("apply_ftrl", (0, 0)), ("apply_ftrl_v2", (0, 0, 0))])
def test_ftrl_without_regularisation_is_adagrad(op, penalties):
    var, squares = torch_adagrad()
    got = golden(op, VAR, SQUARES, -VAR * ROOT / LR, GRAD, LR, *penalties, -0.5)
    assert_same(got, (var, squares, -var * np.sqrt(squares) / LR))


@each("op", ["apply_adadelta", "inplace_apply_adadelta"])
def test_adadelta(op):
    state = {"step": STEP - 1, "square_avg": SQUARES, "acc_delta": SPREAD}
    wanted = torch_step("Adadelta", state, rho=BETA2, eps=EPS)
    assert_same(golden(op, VAR, SQUARES, SPREAD, LR, BETA2, EPS, GRAD), wanted)


# torch's RMSprop has epsilon outside the root, so the rules meet only at epsilon = 0. Its buffer is ours over lr.


def test_rms_prop():
    state = {"step": STEP - 1, "square_avg": SQUARES, "momentum_buffer": MEAN}
    *wanted, buffer = torch_step("RMSprop", state, alpha=BETA2, momentum=BETA1, eps=0)
    assert_same(golden("apply_rms_prop", VAR, SQUARES, LR * MEAN, LR, BETA2, BETA1, 0, GRAD), (*wanted, LR * buffer))


@each("op", ["apply_centered_rms_prop", "inplace_apply_centered_rms_prop"])
def test_centered_rms_prop(op):
    squares = MEAN**2 + SPREAD
    state = {"step": STEP - 1, "grad_avg": MEAN, "square_avg": squares, "momentum_buffer": PEAK}
    *wanted, buffer = torch_step("RMSprop", state, alpha=BETA2, momentum=BETA1, eps=0, centered=True)
    assert_same(golden(op, VAR, MEAN, squares, LR * PEAK, LR, BETA2, BETA1, 0, GRAD), (*wanted, LR * buffer))


def test_adamax_at_epsilon_zero():
    """torch adds epsilon inside the maximum."""
    wanted = torch_step("Adamax", {"step": STEP - 1, "exp_avg": MEAN, "exp_inf": PEAK}, betas=(BETA1, BETA2), eps=0)
    assert_same(golden("apply_adamax", VAR, MEAN, PEAK, BETA1**STEP, LR, BETA1, BETA2, 0, GRAD), wanted)


@each("op", ["apply_adam", "apply_adam_d"])
def test_adam_adds_epsilon_before_the_bias_correction(op):
    got = golden(op, VAR, MEAN, SQUARES, BETA1**STEP, BETA2**STEP, LR, BETA1, BETA2, EPS, GRAD)
    assert_same(got, torch_adam(eps=EPS / math.sqrt(1 - BETA2**STEP)))


@each("maximize", on_and_off)
@each("amsgrad", on_and_off)
def test_adam_w_takes_the_powers_of_the_step_before(amsgrad, maximize):
    flags, powers = {"amsgrad": amsgrad, "maximize": maximize}, (BETA1 ** (STEP - 1), BETA2 ** (STEP - 1))
    got = golden("apply_adam_w", VAR, MEAN, SQUARES, *powers, LR, DECAY, BETA1, BETA2, EPS, GRAD, PEAK, **flags)
    assert_same(got, torch_adam("AdamW", weight_decay=DECAY, **flags)[:3])


@each("maximize", on_and_off)
@each("amsgrad", on_and_off)
@each("steps_done", [0, np.int64(STEP)])
def test_adam_w_v2_takes_the_count_of_steps_done(steps_done, amsgrad, maximize):
    settings = {"weight_decay": DECAY, "eps": EPS, "amsgrad": amsgrad, "maximize": maximize}
    inputs = VAR, MEAN, SQUARES, GRAD, steps_done, PEAK if amsgrad else None
    got = golden("apply_adam_w_v2", *inputs, lr=LR, beta1=BETA1, beta2=BETA2, **settings)
    assert_same(got, torch_adam("AdamW", steps_done + 1, **settings))


@each("corrected", on_and_off)
@each(("mode", "name"), [(0, "Adam"), (1, "AdamW")])
def test_fused_ema_adam(mode, name, corrected):
    var, m, v = torch_adam(name, STEP if corrected else LATE, weight_decay=DECAY)
    averaged = torch.tensor(PEAK)
    torch.optim.swa_utils.get_ema_multi_avg_fn(0.9375)([averaged], [torch.tensor(var)], STEP)
    settings = {"lr": LR, "beta1": BETA1, "beta2": BETA2, "eps": EPS, "weight_decay": DECAY, "ema_decay": 0.9375}
    inputs = GRAD, VAR, MEAN, SQUARES, PEAK, np.int64(STEP)
    got = golden("apply_fused_ema_adam", *inputs, mode=mode, bias_correction=corrected, **settings)
    assert_same(got, (var, m, v, averaged.numpy()))


@each("suffix", ["", "_assign", "_with_decay", "_with_decay_assign"])
def test_adam_apply_one_has_no_bias_correction(suffix):
    decay = [DECAY] if "decay" in suffix else []
    got = golden(f"adam_apply_one{suffix}", GRAD, SQUARES, MEAN, VAR, LR, *COEFFICIENTS, *decay, EPS)
    assert_same(got[::-1], torch_adam("AdamW", LATE, weight_decay=sum(decay)))


@each("mode", ["adam", "mbart_adam"])
def test_adam_v2_has_no_bias_correction(mode):
    got = golden("apply_adam_v2", VAR, MEAN, SQUARES, LR, BETA1, BETA2, EPS, GRAD, None, 4, DECAY, adam_mode=mode)
    assert_same(got, torch_adam("AdamW", LATE, weight_decay=DECAY))


def test_lamb_starts_from_the_step_of_adam_w():
    var, m, v = torch_adam("AdamW", weight_decay=DECAY)
    got = golden("lamb_apply_optimizer_assign", GRAD, SQUARES, MEAN, VAR, *COEFFICIENTS, EPS, STEP, 1, DECAY)
    assert_same(got, ((VAR - var) / LR, v, m))


@each(("op", "decay"), [("lamb_next_m_v", 0), ("lamb_next_m_v_with_decay", DECAY)])
def test_lamb_next_m_v_ends_with_the_step_of_adam_w(op, decay):
    var, m, v = torch_adam("AdamW", weight_decay=decay)
    got = golden(op, GRAD**2, SQUARES, 1 - BETA2**STEP, GRAD, MEAN, 1 - BETA1**STEP, VAR, *COEFFICIENTS, DECAY, EPS)
    assert_same(got[1:], (m, v, (VAR - var) / LR))
