"""Simulated kernels for the five core operators: numpy stand-ins for a device, right and broken. None ran on an NPU.

A kernel is called as `kernel(op, inputs, **attrs)`, with arrays by input name, and returns arrays by output name.
They share no code with opgolden.
"""

from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

import ml_dtypes
import numpy as np

F32, F16, BF16 = np.dtype("float32"), np.dtype("float16"), np.dtype(ml_dtypes.bfloat16)
OUTPUTS = {
    "abs_grad": ["z"],
    "acosh_grad": ["z"],
    "apply_adagrad": ["var", "accum"],
    "add_abs": ["y"],
    "hypot": ["y"],
}
DTYPES = {op: [F32] if op == "add_abs" else [F32, F16, BF16] for op in OUTPUTS}


def draw(op, dtype, scale=1.0, shape=(64, 100), seed=0):
    """Inputs uniform in [-scale, scale], moved into the operator's domain."""
    random = np.random.default_rng(seed)
    first, second, third = random.uniform(-scale, scale, (3, *shape))
    inputs = {
        "abs_grad": {"y": first, "dy": second},
        "acosh_grad": {"y": 1 + 2 * float(ml_dtypes.finfo(dtype).eps) + np.abs(first), "dy": second},
        "apply_adagrad": {"var": first, "accum": np.abs(second), "lr": np.array([0.01]), "grad": third},
        "add_abs": {"a": first, "b": second},
        "hypot": {"x1": first, "x2": second},
    }[op]
    return {name: values.astype(dtype) for name, values in inputs.items()}


# Three ways to write each operator. All take and return arrays of one dtype, and round every step to it.


def _scaled_hypot(x1, x2):
    larger, smaller = np.maximum(abs(x1), abs(x2)), np.minimum(abs(x1), abs(x2))
    ratio, one = smaller / larger, larger.dtype.type(1)
    result = np.where(larger == 0, larger, larger * np.sqrt(one + ratio * ratio))
    return np.where(np.isinf(x1) | np.isinf(x2), one * larger.dtype.type(np.inf), result)


def _adagrad(update):
    def steps(var, accum, lr, grad, update_slots=True, use_locking=False):
        accum = accum + grad * grad if update_slots else accum
        return var - update(lr.reshape(()), grad, np.sqrt(accum)), accum

    return steps


DOCUMENTED = {
    "abs_grad": lambda y, dy: dy * np.sign(y),
    "acosh_grad": lambda y, dy: dy / np.sqrt(y * y - y.dtype.type(1)),
    "apply_adagrad": _adagrad(lambda lr, grad, root: grad * lr / root),
    "add_abs": lambda a, b: a + abs(b),
    "hypot": _scaled_hypot,
}
REORDERED = {
    "abs_grad": lambda y, dy: np.where(y > 0, dy, np.where(y < 0, -dy, dy * abs(y))),
    "acosh_grad": lambda y, dy: dy * (1 / (np.sqrt(abs(y) - 1) * np.sqrt(abs(y) + 1))),
    "apply_adagrad": _adagrad(lambda lr, grad, root: lr * (grad * (1 / root))),
    "add_abs": lambda a, b: np.where(b < 0, a - b, a + b),
    "hypot": lambda x1, x2: np.hypot(x1, x2),
}
NAIVE = DOCUMENTED | {"hypot": lambda x1, x2: np.sqrt(x1 * x1 + x2 * x2)}


def _in_torch(op):
    def adagrad(var, accum, lr, grad, update_slots=True, use_locking=False):
        accum = torch.addcmul(accum, grad, grad) if update_slots else accum
        return torch.addcdiv(var, grad, accum.sqrt(), value=-lr.item()), accum

    def steps(**arguments):
        given = {name: torch.tensor(each) if isinstance(each, np.ndarray) else each for name, each in arguments.items()}
        result = body(**given)
        return tuple(each.numpy() for each in result) if isinstance(result, tuple) else result.numpy()

    import torch

    body = {
        "abs_grad": lambda y, dy: dy * y.sgn(),
        "acosh_grad": lambda y, dy: dy * (y * y - 1).rsqrt(),
        "apply_adagrad": adagrad,
        "add_abs": lambda a, b: a + b.abs(),
        "hypot": lambda x1, x2: torch.hypot(x1, x2),
    }[op]
    return steps


def _output_dtype(inputs):
    dtypes = {values.dtype for values in inputs.values()}
    return dtypes.pop() if len(dtypes) == 1 else F32


def _kernel(steps_for, working=F32, read=None, write=None):
    """Convert to `working`, compute, and round to the output dtype; `read` and `write` replace the two conversions."""

    def kernel(op, inputs, **attrs):
        dtype = _output_dtype(inputs)
        with np.errstate(all="ignore"):
            loaded = {name: (read(values) if read else values).astype(working) for name, values in inputs.items()}
            results = steps_for(op)(**loaded, **attrs)
            results = [np.asarray(each) for each in (results if isinstance(results, tuple) else [results])]
            stored = [write(each, dtype) if write else each.astype(dtype) for each in results]
        return {name: np.array(each, order="C") for name, each in zip(OUTPUTS[op], stored, strict=True)}

    return kernel


right = _kernel(DOCUMENTED.get)
RIGHT = {"documented steps": right, "steps in another order": _kernel(REORDERED.get)}
if find_spec("torch"):
    RIGHT["torch float32"] = _kernel(_in_torch)


def _spoiled(spoil):
    """The right kernel, after which `spoil(flat output, flat inputs, output name)` changes each output in place."""

    def kernel(op, inputs, **attrs):
        outputs = right(op, inputs, **attrs)
        for name, output in outputs.items():
            flat = {key: np.broadcast_to(each, output.shape).reshape(-1) for key, each in inputs.items() if key != "lr"}
            with np.errstate(all="ignore"):
                spoil(output.reshape(-1), flat, name)
        return outputs

    return kernel


def _drop_tail(output, inputs, name):
    tile = 1024 if output.size > 1024 else 16
    output[output.size // tile * tile :] = 0


def _misplace_one_tile(output, inputs, name):
    start, length = output.size // 3, output.size // 16
    output[start : start + length] = output[:length]


def _short_mask(output, inputs, name):
    output[np.arange(output.size) % 128 >= 120] = 0


def _never_write(output, inputs, name):
    output[:] = 0


def _leave_fill(output, inputs, name):
    output[:] = 7


def _copy_input(output, inputs, name):
    output[:] = inputs.get(name, list(inputs.values())[-1])


def _flip_sign(output, inputs, name):
    output[:] = -output


def _zero_at_special_values(output, inputs, name):
    output[~np.all([np.isfinite(each) for each in inputs.values()], axis=0)] = 0


def _truncate(result, dtype):
    nearest = result.astype(dtype)
    bits = nearest.view(f"u{dtype.itemsize}")
    return (bits - (abs(nearest.astype(result.dtype)) > abs(result))).astype(bits.dtype).view(dtype)


def _flush(values):
    return np.where(abs(values) < ml_dtypes.finfo(values.dtype).smallest_normal, values * values.dtype.type(0), values)


def _unchanged(inputs):
    return inputs


def _with_subnormals(inputs):
    """Every seventh element is made subnormal, in the inputs that may be small."""
    changed = {name: values.copy() for name, values in inputs.items()}
    for name in inputs.keys() & {"dy", "a", "b", "x1", "x2", "accum", "grad"}:
        flat = changed[name].reshape(-1)[::7]
        flat[:] = np.linspace(0.3, 0.9, flat.size) * float(ml_dtypes.finfo(flat.dtype).smallest_normal)
    return changed


def _with_special_values(inputs):
    changed = {name: values.copy() for name, values in inputs.items()}
    last = list(changed.values())[-1].reshape(-1)
    chosen = np.random.default_rng(1).permutation(last.size)[: max(last.size // 200, 3)]
    last[chosen] = np.resize([np.nan, np.inf, -np.inf], chosen.size)
    return changed


class Broken(NamedTuple):
    kernel: Callable
    findings: tuple[str, ...]  # any one of which names the fault
    provoke: Callable = _unchanged  # puts the values that the fault needs into ordinary inputs


BROKEN = {
    "tail never written": Broken(_spoiled(_drop_tail), ("tail",)),
    "one tile misplaced": Broken(_spoiled(_misplace_one_tile), ("run",)),
    "mask too short in every tile": Broken(_spoiled(_short_mask), ("periodic",)),
    "output never written": Broken(_spoiled(_never_write), ("all_zero",)),
    "fill value left": Broken(_spoiled(_leave_fill), ("constant",)),
    "input returned unchanged": Broken(_spoiled(_copy_input), ("equals_input",)),
    "sign flipped": Broken(_spoiled(_flip_sign), ("sign_flipped",)),
    "rounds toward zero": Broken(_kernel(DOCUMENTED.get, np.float64, write=_truncate), ("round_toward_zero",)),
    "result passes through float16": Broken(
        _kernel(DOCUMENTED.get, write=lambda result, dtype: result.astype(F16).astype(dtype)),
        ("float16_intermediates",),
    ),
    "every step in float16": Broken(_kernel(NAIVE.get, F16), ("float16_intermediates",)),
    "subnormals flushed": Broken(
        _kernel(DOCUMENTED.get, read=_flush, write=lambda result, dtype: _flush(result.astype(dtype))),
        ("subnormals_flushed",),
        _with_subnormals,
    ),
    "zero for NaN and inf": Broken(_spoiled(_zero_at_special_values), ("special_values",), _with_special_values),
}

# Right on ordinary inputs, and broken on `draw_wide`: the naive hypot, and upstream's own steps for acosh_grad.
unscaled = _kernel(NAIVE.get)


def draw_wide(op, dtype, size=6400, seed=0):
    """One tensor whose magnitudes run from 1e-30 to 1e30, in random order."""
    random = np.random.default_rng(seed)
    magnitudes = 10 ** random.uniform(-30, 30, size)
    factor = random.uniform(0.5, 1, size)
    if op == "acosh_grad":
        return {"y": (1.02 + magnitudes).astype(dtype), "dy": factor.astype(dtype)}
    return {"x1": magnitudes.astype(dtype), "x2": (magnitudes * factor).astype(dtype)}
