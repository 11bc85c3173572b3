"""Sets the load that `run --code` states beside the module's, timed apart on the emulated Pico.

That timing is on later samples of the recording. It rewrites docs/speed.md's table.
"""

import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from adaptfir_host.compiler.source import FIRMWARE
from adaptfir_host.device.targets import pico
from adaptfir_host.models.model import filter_models
from adaptfir_host.models.signals import identification
from pages import fill

_RATE, _COUNT = 8000, 12800
_TIMER = """import clean,time
from array import array
def go(files,skipped,timed):
 x,d,e=(array(k,range(64))for k in 'HHh');spent=0
 for block in range(skipped+timed):
  files[0].readinto(x);files[1].readinto(d)
  a=time.ticks_us();b=time.ticks_us();clean.process(x,d,e);c=time.ticks_us()
  spent+=(time.ticks_diff(c,b)-time.ticks_diff(b,a))*(block>=skipped)
 return spent*125//(64*timed)"""


def stated_and_measured(options: str, folder: Path) -> tuple[int, int]:
    """Cycles a sample, on ADC counts with hum and noise in them."""
    x, d = identification(5, _COUNT, 8, noise_db=-15, pole=0.5)
    hum = 3000 * np.sin(2 * np.pi * np.outer([50, 1150], np.arange(_COUNT)) / _RATE).sum(axis=0)
    counts = (np.column_stack([x, d + hum]) + 32768).astype("<u2")
    np.savetxt(folder / "in.csv", counts, "%d", ",", header="x,d", comments="")
    command = [sys.executable, "-m", "adaptfir_host", "run", "in.csv", "--rate", str(_RATE)]
    command += [*options.split(), "--code", "clean.py", "--json"]
    summary = json.loads(subprocess.check_output(command, cwd=folder))
    assert summary["timed"], summary["notes"]

    skipped = 150 if "--notch" in options else 8  # it takes that long to find its tones
    files = {name: counts[2000:, at].tobytes() for at, name in enumerate("xd")}
    files["clean.py"] = summary["code"].encode()
    with ExitStack() as stack:
        repl = pico.start(stack, None, FIRMWARE, 300, files).repl
        measured = repl.evaluate(f"go([open(n,'rb')for n in 'xd'],{skipped},16)", _TIMER)
    return summary["cycles"], measured


def main() -> None:
    requests = [f"--filter {name} --taps 32" for name in filter_models()]
    requests += ["--filter nlms --taps 32 --bare", "--filter nlms --band 20,800 --decimate 4"]
    requests += ["--hum 50", "--notch", "--filter echo --delay 0"]
    rows = []
    for options in requests:
        with tempfile.TemporaryDirectory() as folder:
            stated, measured = stated_and_measured(options, Path(folder))
        rows.append([f"`{options}`", stated, measured, f"{stated / measured - 1:+.1%}"])
        print(*rows[-1], flush=True)
    fill("speed.md", "loads", ["`run --code` with", "Stated", "Timed apart", "Difference"], rows)


if __name__ == "__main__":
    main()
