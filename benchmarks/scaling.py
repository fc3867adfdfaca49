"""How the server's time and memory grow when a request is ten times larger, in each encoding."""

import base64
import json

import numpy as np

from benchmarks.measure import best_seconds, peak_mib, resident_mib, table, times
from benchmarks.service import RUN, Connection, drawn
from tests.serving import serving
from tests.wire import npy, npz


def _json(convert):
    return lambda tensors: {"content": json.dumps({"inputs": {name: convert(each) for name, each in tensors.items()}})}


ENCODINGS = {
    "npy": (4_000_000, lambda tensors: {"content": npy(*tensors.values())}),
    "multipart": (4_000_000, lambda tensors: {"files": {name: npy(each) for name, each in tensors.items()}}),
    "npz": (4_000_000, lambda tensors: {"content": npz(tensors)}),
    "deflated npz": (1_000_000, lambda tensors: {"content": npz(tensors, np.savez_compressed)}),
    "JSON": (200_000, _json(np.ndarray.tolist)),
    "nested JSON": (200_000, _json(lambda each: each.reshape(-1, 2).tolist())),
    "base64": (1_000_000, _json(lambda each: {"dtype": "float32", "base64": base64.b64encode(each).decode()})),
}


def cost(elements, encode):
    with serving() as served:
        idle = resident_mib(served.process.pid)
        (seconds,) = best_seconds(Connection(served, RUN, **encode(drawn(elements))))
        return seconds, peak_mib(served.process.pid) - idle


def report():
    rows = []
    for name, (elements, encode) in ENCODINGS.items():
        usual, tenfold = cost(elements, encode), cost(10 * elements, encode)
        rows.append([name, f"{elements:,}", *(times(more / less) for more, less in zip(tenfold, usual, strict=True))])
    return table(["encoding", "usual elements", "time at ten times that", "memory above idle"], rows)
