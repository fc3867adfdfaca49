"""Default IEEE arithmetic in the current thread, whatever the caller has switched on."""

import ctypes
import sys
from functools import cache
from types import TracebackType

import numpy as np

# Names, not literals, so that the compiler cannot fold the probe away.
_SUBNORMAL, _ONE, _QUARTER_ULP = 2.0**-1070, 1.0, 2.0**-54


class ieee_arithmetic:
    """Subnormals kept, rounding to nearest, and no warnings: inf and NaN are answers.

    `torch.set_flush_denormal` and libraries built with -ffast-math change the thread's mode, and new
    threads inherit it, so every thread that computes enters this.
    """

    def __enter__(self) -> None:
        self._saved = None if _mode_is_default() else _swap_in_default_mode()
        self._quiet = np.errstate(all="ignore")
        self._quiet.__enter__()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._quiet.__exit__(kind, error, None)
        if self._saved is not None:
            _libm().fesetenv(self._saved)


def _mode_is_default() -> bool:
    return _SUBNORMAL * _ONE > 0 and _ONE + _QUARTER_ULP == _ONE and _ONE + 3 * _QUARTER_ULP > _ONE


@cache
def _libm() -> ctypes.CDLL:
    return ctypes.CDLL(None)  # the interpreter already links it


def _swap_in_default_mode() -> "ctypes.Array[ctypes.c_char]":
    libm, saved = _libm(), ctypes.create_string_buffer(256)  # larger than any platform's fenv_t
    libm.fegetenv(saved)
    # FE_DFL_ENV: a symbol on macOS, the address -1 in glibc and musl.
    libm.fesetenv(libm._FE_DFL_ENV if sys.platform == "darwin" else ctypes.c_void_p(-1))
    if not _mode_is_default():
        libm.fesetenv(saved)
        raise FloatingPointError("this thread flushes subnormals or does not round to nearest, and cannot be reset")
    return saved
