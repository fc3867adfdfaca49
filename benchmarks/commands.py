"""The command line, start-up included, against a torch script doing the same."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import MI, best_seconds, count, ms, table, times
from benchmarks.service import drawn
from tests.serving import serving

GOLDEN = "import numpy as np, torch; t = lambda f: torch.from_numpy(np.load(f)); "
GOLDEN += "y = torch.hypot(t('x1.npy').double(), t('x2.npy').double()).float(); "
COMMANDS = {
    "run hypot x1.npy x2.npy --out y.npy": GOLDEN + "np.save('torch.npy', y.numpy())",
    "verify hypot x1.npy x2.npy --actual y.npy": GOLDEN + "torch.testing.assert_close(t('y.npy'), y)",
}


def seconds_to_serve():
    started = time.perf_counter()
    with serving():
        return time.perf_counter() - started


def report():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        python = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        for elements in (2000, 16 * MI):
            for name, array in drawn(elements).items():
                np.save(Path(folder, name), array)
            for line, script in COMMANDS.items():
                lines = [sys.executable, "-m", "opgolden", *line.split()], [sys.executable, "-c", script]
                own, peer = best_seconds(*(partial(python, each) for each in lines), rounds=3)
                rows.append([f"`opgolden {line.split()[0]}`, {count(elements)}", ms(own), ms(peer), times(peer / own)])
        (helping,) = best_seconds(partial(python, [sys.executable, "-m", "opgolden", "--help"]))
    ready = min(seconds_to_serve() for _ in range(5))
    starts = f"`opgolden --help` takes {ms(helping)} ms, and `opgolden serve` answers after {ms(ready)} ms."
    return table(["command, elements", "opgolden, ms", "torch script, ms", "speed-up"], rows) + "\n\n" + starts
