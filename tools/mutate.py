"""Plants one-token faults in copies of the firmware, and counts those that `check` catches.

    python tools/mutate.py [FAULTS [SEED]]

It goes on until that many faults have changed an output of `workout.py`, and fails if `check`
catches under 98% of them. The agent, and the code that samples and chains blocks, are left
alone: `check` judges filters and converters.
"""

import ast
import io
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import tokenize
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import soak
from adaptfir_host import AdaptfirError, FilterSpec, open_target
from adaptfir_host.compiler.package import unpacked
from adaptfir_host.compiler.platforms import Platform
from adaptfir_host.compiler.source import FIRMWARE, read_module
from adaptfir_host.device.targets.unix import interpreter
from adaptfir_host.judge.selfcheck import check

LEAST_SHARE = 0.98
_RUNS, _ECHO_RUNS, _MOST_SAMPLES = 150, 8, 2500
_STORED = Path(__file__).parents[1] / "tests" / "stored"
_LEFT_ALONE = ("agent/", "sampl", "recorder", "pipeline", "kernels/pipeline", "kernels/ring")
_SWAPS = [
    *(("+", "-"), ("+=", "-="), ("*", "+"), ("//", "*"), ("<<", ">>"), ("<<=", ">>="), ("&", "|")),
    *(("<", "<="), (">", ">="), ("<", ">"), ("==", "!="), ("^", "|"), ("|=", "&=")),
    *(("and", "or"), ("min", "max"), ("True", "False"), ("x", "d"), ("first", "second")),
]

FLOATS, KNOWN_BITS, STOPS, MISSED, HARMLESS = (
    "caught by the float references",
    "caught only by the known bits",
    "stop the device",
    "missed",
    "change no output, or do not build",
)


class Fault(NamedTuple):
    file: str
    line: int
    column: int
    right: str
    wrong: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column + 1}: {self.right} -> {self.wrong}"

    def plant(self, folder: Path) -> Path:
        copy = Path(shutil.copytree(FIRMWARE, folder / "adaptfir"))
        lines = (copy / self.file).read_text().split("\n")
        line = lines[self.line - 1]
        lines[self.line - 1] = (
            line[: self.column] + self.wrong + line[self.column + len(self.right) :]
        )
        (copy / self.file).write_text("\n".join(lines))
        return copy


def _replacements(token: tokenize.TokenInfo, constants: list[str]) -> list[str]:
    if token.type == tokenize.NUMBER:
        value = int(token.string, 0)
        return [str(other) for other in {value + 1, abs(value - 1), 2 * value} - {value}]
    if token.string in constants:
        return [name for name in constants if name != token.string]
    return [pair[1 - pair.index(token.string)] for pair in _SWAPS if token.string in pair]


def faults(seed: int) -> list[Fault]:
    """One for each token that has a likely slip, in a random order."""
    rng, found = random.Random(seed), []
    for path in sorted(FIRMWARE.rglob("*.py")):
        file = path.relative_to(FIRMWARE).as_posix()
        module = read_module(file.removesuffix(".py").replace("/", "."))
        imports = [node for node in ast.walk(module.tree) if isinstance(node, ast.ImportFrom)]
        skipped = {
            line for node in imports for line in range(node.lineno, (node.end_lineno or 0) + 1)
        }
        for token in tokenize.generate_tokens(io.StringIO(path.read_text()).readline):
            wrong = sorted(_replacements(token, list(module.constants)))
            if wrong and token.start[0] not in skipped and not file.startswith(_LEFT_ALONE):
                found.append(Fault(file, *token.start, token.string, rng.choice(wrong)))
    rng.shuffle(found)
    return found


def _write_workout(folder: Path) -> None:
    runs = [(*soak.generated(10**6 + seed), "") for seed in range(_RUNS)]
    runs += [(*soak.generated_echo(10**6 + seed), "") for seed in range(_ECHO_RUNS)]
    stored = {
        "amfa": FilterSpec("amfa", 3),
        "canceller": FilterSpec("nlms", 4, {}, True, 2),
        "hum": FilterSpec.hum(50, 1000),
        "sign-sign": FilterSpec("sign-sign", 3),
    }
    for (name, spec), (_, x, d, _) in zip(stored.items(), runs, strict=False):
        runs.append((spec, x, d, str(_STORED / f"{name}-v1.state")))
    for number, (_, x, d, _) in enumerate(runs):
        vectors = np.array([d if x is None else x, d])[:, :_MOST_SAMPLES]
        loud = (vectors * (40.0 if number % 5 == 0 else 1)).clip(-32768, 32767)
        loud.astype("<i2").tofile(folder / f"{number}.samples")
    listed = [(spec.code(), spec.model.inputs, file) for spec, _, _, file in runs]
    (folder / "runs.json").write_text(json.dumps(listed))


def _outputs(firmware: Path, platform: Platform, workout: Path, scratch: Path) -> bytes:
    package = unpacked(platform.choose(None), platform, firmware)
    command = [interpreter(), "-X", "heapsize=16M", str(Path(__file__).with_name("workout.py"))]
    folder = shutil.copytree(workout, scratch / "workout")
    try:
        done = subprocess.run(
            command, cwd=folder, env={"MICROPYPATH": str(package)}, capture_output=True, timeout=8
        )
    except subprocess.TimeoutExpired:
        return b"it hangs"
    return done.stdout + bytes([done.returncode != 0])


def _start_worker(cache: Path) -> None:
    os.environ |= {"ADAPTFIR_CACHE": str(cache), "ADAPTFIR_TIMEOUT": "4"}


def _fate(fault: Fault, platform: Platform, workout: Path, right_outputs: bytes) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        copy = fault.plant(Path(scratch))
        try:
            if _outputs(copy, platform, workout, Path(scratch)) == right_outputs:
                return HARMLESS
        except AdaptfirError:
            return HARMLESS
        fate = MISSED
        try:
            with open_target("unix", firmware=copy) as device:
                for found in itertools.chain.from_iterable(r.faults for r in check(device)):
                    if not found.startswith("known bits"):
                        return FLOATS
                    fate = KNOWN_BITS
        except AdaptfirError:
            return STOPS
        return fate


def fates(count: int, seed: int, cache: Path | None = None) -> Iterator[tuple[Fault, str]]:
    """Until `count` faults have changed an output. Their builds go in `cache`, or are not kept."""
    os.environ["ADAPTFIR_MICROPYTHON"] = interpreter()
    with open_target("unix") as device:
        platform = device.platform
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(initializer=_start_worker, initargs=(cache or Path(folder),)) as pool,
    ):
        workout = Path(folder, "runs")
        workout.mkdir()
        _write_workout(workout)
        right = pool.submit(_outputs, FIRMWARE, platform, workout, Path(folder)).result()
        assert right.endswith(b"\n\0"), right[-500:]
        # Each fault lowers the count by one at most, so none is tried in vain.
        tries = ((f, pool.submit(_fate, f, platform, workout, right)) for f in faults(seed))
        under_way = deque(itertools.islice(tries, count))
        try:
            while under_way:
                fault, future = under_way.popleft()
                if future.result() == HARMLESS:
                    under_way.extend(itertools.islice(tries, 1))
                yield fault, future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def main() -> None:
    count, seed = [*map(int, sys.argv[1:]), *(300, 0)[len(sys.argv) - 1 :]]
    counts: Counter[str] = Counter()
    for fault, fate in fates(count, seed):
        counts[fate] += 1
        if fate == MISSED:
            print(f"missed: {fault}", flush=True)
    for fate, number in counts.most_common():
        print(f"{number} {fate}")
    share = 1 - counts[MISSED] / count
    print(f"Of {counts.total()} faults, {count} change an output, and check catches {share:.1%}.")
    sys.exit(share < LEAST_SHARE)


if __name__ == "__main__":
    main()
