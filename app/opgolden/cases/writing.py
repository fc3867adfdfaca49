"""Writes one case's files into an empty folder, a chunk at a time, and returns their checksums."""

import ctypes
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from xxhash import xxh3_128

from opgolden.cases.drawing import Drawer, plan_of
from opgolden.cases.model import Case
from opgolden.cases.replay import DataFile, Layout, mapped
from opgolden.engine.evaluator import evaluate
from opgolden.engine.reader import Reader
from opgolden.engine.threads import BLOCK
from opgolden.errors import InvalidInput
from opgolden.operators.call import Call, Plan
from opgolden.tensors.dtypes import U8, Array, TensorSpec
from opgolden.tensors.npy import npy_header
from opgolden.tensors.pages import Pages

Wrote: TypeAlias = Callable[[int], None]  # told of every so many bytes; it may raise to cancel

_CHUNK = 16 * BLOCK
_CHUNK_BYTES = 16 << 20  # of all the inputs together, for operators that have many
_LIBC = ctypes.CDLL(None)


class _File:
    def __init__(self, folder: Path, file: DataFile, wrote: Wrote, checksums: dict[str, str]) -> None:
        self._name, self._wrote, self._checksums = file.name, wrote, checksums
        self._stream, self._digest = (folder / file.name).open("xb"), xxh3_128()
        header = b""
        if file.spec and file.name.endswith(".npy"):
            header = npy_header(TensorSpec(file.spec.dtype, file.spec.shape or (1,)))
        if file.nbytes > _CHUNK:
            _reserve(self._stream.fileno(), len(header) + file.nbytes)
        self._digest.update(header)
        self._stream.write(header)

    def write(self, values: Array) -> None:
        self._digest.update(data := values.view(U8).data)
        self._stream.write(data)
        self._wrote(values.nbytes)

    def close(self) -> None:
        self._stream.close()
        self._checksums[self._name] = self._digest.hexdigest()


def _reserve(descriptor: int, nbytes: int) -> None:
    """Makes writing a third cheaper, where it works. `os.posix_fallocate` would instead write the file twice on NFS."""
    if sys.platform == "linux":
        _LIBC.fallocate(descriptor, 0, ctypes.c_int64(0), ctypes.c_int64(nbytes))


def write_drawn(case: Case, layout: Layout, folder: Path, wrote: Wrote) -> dict[str, str]:
    """Draw the inputs and compute the goldens here. Memory does not grow with the case."""
    plan, checksums = plan_of(case, layout.golden_dtype), dict[str, str]()
    # An input of the outputs' size is drawn along with them. Any other is written first, and read again as needed.
    along = {name: Drawer(case, name) for name in plan.aligned if plan.inputs[name].size == plan.size}
    earlier = {}
    for file in layout.files:
        if file.tensor is None or file.spec is None:
            _File(folder, file, wrote, checksums).close()
        elif file in layout.inputs and file.tensor not in along:
            drawer, values = Drawer(case, file.tensor), np.empty(0, file.spec.dtype)
            with closing(_File(folder, file, wrote, checksums)) as stream:
                for start in range(0, file.spec.size, _CHUNK):
                    stream.write(values := drawer.read(start, min(start + _CHUNK, file.spec.size)))
            earlier[file.tensor] = values if values.size == file.spec.size else mapped(folder / file.name, file.spec)

    with ExitStack() as stack:
        streams = [
            (stack.enter_context(closing(_File(folder, file, wrote, checksums))), role, file.tensor)
            for role, files in enumerate((layout.inputs, layout.goldens))
            for file in files
            if file.tensor and file.name not in checksums
        ]
        for chunk in _chunks(plan, along, earlier):
            for stream, role, name in streams:
                stream.write(chunk[role][name])
    return {file.name: checksums[file.name] for file in layout.files}


def _chunks(
    plan: Plan, along: Mapping[str, Drawer], earlier: Mapping[str, Array]
) -> Iterator[tuple[dict[str, Array], dict[str, Array]]]:
    """Each stretch of the inputs and of the goldens. The engine sees it as a flat call, with nothing to broadcast."""
    size = max(min(plan.size, _CHUNK, _CHUNK_BYTES // sum(spec.dtype.itemsize for spec in plan.inputs.values())), 1)
    readers = {
        name: Reader(earlier[name].reshape(to), plan.shape) for name, to in plan.aligned.items() if name in earlier
    }
    scalars = {name: array for name, array in earlier.items() if name not in readers}
    sources: dict[str, Drawer | Reader] = {**along, **readers}
    pages, flat = Pages(earlier.values(), size), plan
    for start in range(0, plan.size, size):
        stop = min(start + size, plan.size)
        if flat.shape != (stop - start,) or flat is plan:
            flat = replace(plan, aligned=dict.fromkeys(plan.aligned, (stop - start,)), shape=(stop - start,))
        inputs = {name: source.read(start, stop) for name, source in sources.items()}
        yield inputs, evaluate(Call(flat, inputs | scalars))
        pages.block_read()


def write_given(
    inputs: Mapping[str, Array], goldens: Mapping[str, Array], layout: Layout, folder: Path, wrote: Wrote
) -> dict[str, str]:
    """Write the tensors that a service sent."""
    checksums: dict[str, str] = {}
    for group, tensors in ((layout.inputs, inputs), (layout.goldens, goldens)):
        for file in group:
            with closing(_File(folder, file, wrote, checksums)) as stream:
                if file.tensor and file.spec:
                    values = tensors.get(file.tensor)
                    if values is None or (values.dtype, values.size) != (file.spec.dtype, file.spec.size):
                        raise InvalidInput("unexpected_reply", file.tensor, f"the service sent no {file.spec}")
                    stream.write(np.ascontiguousarray(values).reshape(-1))
    return checksums
