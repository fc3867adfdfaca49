"""`gen` against a numpy and torch script, and the memory of a large case: `python -m benchmarks.cases [TABLE...]`."""

import io
import os
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np

from opgolden import cli
from opgolden.cases.distributions import inner_bounds
from opgolden.cases.drawing import plan_of
from opgolden.cases.importing import read_case_file
from opgolden.cases.model import DEFAULT_RANGE, from_json_number
from opgolden.cases.replay import layout_of, spelled_out
from opgolden.judge.standards import STRICT
from opgolden.tensors.dtypes import BF16, is_float

GOAL = 3
LARGE_ELEMENTS = 512 << 20
MEMORY_GOAL_MIB = 500
ROUNDS = 3

HEADER = "testcase_name,op_name,input_shapes,input_dtypes,output_shapes,output_dtypes,input_data_ranges\n"
# Percentiles 5, 15, ... 95 and 98 of the sizes in public TTK tables, roughly: half are small, and a few hold the bytes.
SHAPES = [(7,), (3, 21), (16, 33), (2, 8, 129), (96, 112), (8, 64, 65), (3, 197, 256), (4, 512, 384), (2048, 1025)]
SHAPES += [(8, 1024, 1031), (16, 2048, 1024)]

# A child's own peak, which `getrusage` would mix with its parent's.
MEASURED = """
import sys
from opgolden.cli import main
status = main(sys.argv[1:])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
sys.exit(status)
"""


def row(name, op, shapes, dtype, ranges):
    cells = [name, op, shapes, (dtype,), shapes[:1], (dtype,), ranges]
    return ",".join(f'"{cell}"' for cell in cells) + "\n"


def own_table(path):
    rows = []
    for at, shape in enumerate(SHAPES):
        for turn, dtype in enumerate(("float32", "float16", "bfloat16")):
            op, shapes, ranges = [
                ("hypot", (shape, shape), ((-100, 100),)),
                ("abs_grad", (shape, shape[-1:]), ((-2, 2),)),
                ("acosh_grad", (shape, shape), ((1, 10), (-1, 1))),
            ][(at + turn) % 3]
            rows.append(row(f"{op}_{at}_{dtype}", op, shapes, dtype, ranges))
    path.write_text(HEADER + "".join(rows))
    return path


def drawn_with_numpy(rng, how):
    dtype, shape = how.spec
    if how.values:
        return np.resize(np.array([from_json_number(value) for value in how.values]).astype(dtype), shape)
    if how.normal:
        return np.asarray(rng.normal(*how.normal, shape)).astype(dtype)
    low, high = inner_bounds(*map(from_json_number, how.uniform or how.magnitudes or DEFAULT_RANGE), dtype)
    if is_float(dtype):
        return np.asarray(rng.uniform(max(low, -1e300), min(high, 1e300), shape)).astype(dtype)
    return np.asarray(rng.integers(low, high, shape, dtype, endpoint=True))


def torch_script(cases, peers, out):
    """Writes the files that gen does, less checksums and forced values. Returns how many cases torch refused."""
    import torch

    def widened(array):
        tensor = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16) if array.dtype == BF16 else None
        tensor = torch.from_numpy(array) if tensor is None else tensor
        return tensor.double() if tensor.is_floating_point() else tensor

    refused = 0
    for number, case in enumerate(cases):
        plan, layout = plan_of(case), layout_of(case, "bin", STRICT)
        (folder := out / str(number)).mkdir()
        rng, tensors = np.random.default_rng(case.seed), {}
        for file in layout.inputs:
            if file.tensor:
                array = drawn_with_numpy(rng, case.inputs[file.tensor])
                array.tofile(folder / file.name)
                tensors[file.tensor] = widened(array).reshape(plan.aligned.get(file.tensor, ()))
        arguments = [
            [tensor for name, tensor in tensors.items() if name.startswith(f"{port.name}.")]
            if port.kind == "list"
            else tensors.get(port.name)
            for port in plan.operator.inputs
        ]
        try:
            results = peers[plan.operator.name](*arguments, **plan.attrs)
        except RuntimeError:  # an integer divided by zero, or a dtype that torch cannot compute in
            refused += 1
            continue
        named = dict(zip(plan.operator.outputs, results if isinstance(results, tuple) else [results], strict=True))
        for file in layout.goldens:
            if file.tensor:
                named[file.tensor].to(getattr(torch, file.spec.dtype.name)).numpy().tofile(folder / file.name)
    return refused


def gen(table, out):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        if cli.main(["gen", str(table), "--out", str(out)]):
            raise RuntimeError(errors.getvalue())


def timed(write):
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        result = write(Path(out))
        return time.perf_counter() - started, result


def speed_row(table):
    from benchmarks.torch_peers import every_peer

    peers = every_peer()
    cases = [spelled_out(case) for case in read_case_file(table.read_bytes()).cases]
    nbytes = sum(layout_of(case, "bin", STRICT).nbytes for case in cases)
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(timed(lambda out: gen(table, out))[0])
        seconds, refused = timed(lambda out: torch_script(cases, peers, out))
        theirs.append(seconds)
    name = table.name + f" (torch refused {refused})" * bool(refused)
    cells = [name, len(cases), f"{nbytes / 2**20:,.0f}", f"{min(ours):.2f}", f"{min(theirs):.2f}"]
    return "| " + " | ".join(map(str, [*cells, f"{min(theirs) / min(ours):.1f}x", f"{GOAL}x"])) + " |"


def peak_mib(status, *arguments):
    done = subprocess.run([sys.executable, "-c", MEASURED, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode != status:
        raise RuntimeError(done.stdout + done.stderr)
    return int(done.stdout.split()[-1]) / 1024


def large_case_peaks(folder, elements=LARGE_ELEMENTS):
    """Peak resident MiB on a float32 hypot. The rounded golden stands in for a right device, an input for a wrong."""
    table, out = folder / "large.csv", folder / "large"
    table.write_text(HEADER + row("large", "hypot", ((elements,), (elements,)), "float32", ((-2, 2),)))
    peaks = {"`gen`": peak_mib(0, "gen", table, "--out", out, "--standard", "binary")}
    for label, stand_in, status in (("`check`, passing", "golden_0", 0), ("`check`, failing", "input_0", 1)):
        os.link(next(out.glob(f"large/{stand_in}_*")), output := out / "large/output_0_float32.bin")
        peaks[label] = peak_mib(status, "check", out, "--standard", "strict")
        output.unlink()
    return peaks


def main(*tables):
    with tempfile.TemporaryDirectory() as scratch:
        print("| table | cases | MiB written | gen, s | numpy and torch float64, s | speed-up | goal |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for table in tables or [own_table(Path(scratch, "built-in.csv"))]:
            print(speed_row(Path(table)), flush=True)
        print(f"\n| one float32 hypot case of {LARGE_ELEMENTS >> 20} Mi elements | peak resident MiB | goal |")
        print("|---|--:|--:|")
        for command, peak in large_case_peaks(Path(scratch)).items():
            print(f"| {command} | {peak:.0f} | {MEMORY_GOAL_MIB} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
