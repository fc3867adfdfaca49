"""Writes one case's files into an empty folder, a chunk at a time, and returns their checksums."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TypeAlias

import numpy as np
from xxhash import xxh3_128

from opgolden.cases.drawing import Drawer, plan_of
from opgolden.cases.mapped import Pages, mapped
from opgolden.cases.model import Case
from opgolden.cases.replay import DataFile, Layout
from opgolden.engine.evaluator import Evaluator
from opgolden.engine.threads import BLOCK
from opgolden.errors import InvalidInput
from opgolden.operators.call import Call
from opgolden.tensors.dtypes import U8, Array, TensorSpec
from opgolden.tensors.npy import npy_header

Wrote: TypeAlias = Callable[[int], None]  # told of every so many bytes; it may raise to cancel

_BLOCKS_PER_CHUNK = 16
_CHUNK = _BLOCKS_PER_CHUNK * BLOCK


class _Files(ExitStack):
    def __init__(self, folder: Path, files: list[DataFile], wrote: Wrote) -> None:
        super().__init__()
        self._wrote = wrote
        self._open = {file.name: (self.enter_context((folder / file.name).open("xb")), xxh3_128()) for file in files}
        for name, _, spec in files:
            if spec and name.endswith(".npy"):
                self._append(name, npy_header(TensorSpec(spec.dtype, spec.shape or (1,))))

    def write(self, file: DataFile, values: Array) -> None:
        self._append(file.name, values.view(U8).data)
        self._wrote(values.nbytes)

    def _append(self, name: str, data: bytes | memoryview) -> None:
        stream, digest = self._open[name]
        digest.update(data)
        stream.write(data)

    @property
    def checksums(self) -> dict[str, str]:
        return {name: digest.hexdigest() for name, (_, digest) in self._open.items()}


def write_drawn(case: Case, layout: Layout, folder: Path, wrote: Wrote) -> dict[str, str]:
    """Draw the inputs and compute the goldens here. Memory does not grow with the case."""
    plan = plan_of(case, layout.golden_dtype)
    inputs, checksums = {}, {}
    for file in layout.inputs:
        with _Files(folder, [file], wrote) as files:
            if file.tensor and file.spec:
                drawer, size = Drawer(case, file.tensor), file.spec.size
                chunk = np.empty(min(size, _CHUNK), file.spec.dtype)
                for start in range(0, size, _CHUNK):
                    drawer.fill(start, chunk[: size - start])
                    files.write(file, chunk[: size - start])
        if file.tensor and file.spec:
            whole = file.spec.size <= _CHUNK
            inputs[file.tensor] = chunk.reshape(file.spec.shape) if whole else mapped(folder / file.name, file.spec)
        checksums |= files.checksums

    evaluator, pages = Evaluator(Call(plan, inputs)), Pages(inputs.values())
    chunks = {name: np.empty(min(plan.size, _CHUNK), dtype) for name, dtype in plan.outputs.items()}
    with _Files(folder, layout.goldens, wrote) as files:
        for start in range(0, plan.size, _CHUNK):
            evaluator.fill(start, [chunk[: plan.size - start] for chunk in chunks.values()])
            for file in layout.goldens:
                if file.tensor:
                    files.write(file, chunks[file.tensor][: plan.size - start])
            pages.read(_BLOCKS_PER_CHUNK)
    return checksums | files.checksums


def write_given(
    inputs: Mapping[str, Array], goldens: Mapping[str, Array], layout: Layout, folder: Path, wrote: Wrote
) -> dict[str, str]:
    """Write the tensors that a service sent."""
    checksums = {}
    for group, tensors in ((layout.inputs, inputs), (layout.goldens, goldens)):
        for file in group:
            with _Files(folder, [file], wrote) as files:
                if file.tensor and file.spec:
                    values = tensors.get(file.tensor)
                    if values is None or (values.dtype, values.size) != (file.spec.dtype, file.spec.size):
                        raise InvalidInput("unexpected_reply", file.tensor, f"the service sent no {file.spec}")
                    files.write(file, np.ascontiguousarray(values).reshape(-1))
            checksums |= files.checksums
    return checksums
