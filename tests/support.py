import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from adaptfir_host import AdaptfirError, DeviceError
from adaptfir_host.files import cache_dir
from adaptfir_host.models.model import filter_models
from adaptfir_host.vectors import decibels
from forks import Forks

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("ADAPTFIR_TEST_DATA") or ROOT.parent / "shared" / "data")
FILTERS = list(filter_models())
GRADIENT_FILTERS = [name for name in FILTERS if name != "amfa"]
COMMAND = [sys.executable, "-m", "adaptfir_host"]
NO_PICO = {"ADAPTFIR_PICO_IMAGE": "absent.uf2"}  # spares a test the timing of its module

FORKS = Forks()


def require(find):
    """What `find` returns. If it is missing the test skips, or in CI fails."""
    try:
        return find()
    except AdaptfirError as error:
        (pytest.fail if os.environ.get("ADAPTFIR_REQUIRE_EMULATORS") else pytest.skip)(str(error))


def built(name):
    def find():
        if not (path := cache_dir("images") / name).exists():
            raise DeviceError(f"no {name}: build it with `python3 tools/build_images.py`")
        return path

    return require(find)


def cli(*arguments, status=0, cwd=None, afresh=False, **environment):
    """Runs the command in a process of its own; `afresh`, in one that has imported nothing yet."""
    arguments, environment = list(map(str, arguments)), os.environ | environment
    if not afresh and FORKS.serves(environment):
        done = FORKS.run(arguments, cwd, environment, timeout_s=600)
    else:
        done = subprocess.run(
            [*COMMAND, *arguments],
            capture_output=True,
            text=True,
            cwd=cwd,
            env=environment,
            timeout=600,
        )
    assert done.returncode == status, done.stdout + done.stderr
    assert 'adaptfir_host/app/cli.py", line' not in done.stderr
    return done.stdout if status < 2 else done.stderr


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options))


def mpremote(port, *arguments):
    command = [sys.executable, "-m", "mpremote", "connect", port, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def level(values):
    return decibels(np.mean(np.square(values, dtype=float)))


def save_table(path, x, d):
    np.savetxt(path, np.column_stack([x, d]), "%.10g", ",", header="x,d", comments="")
    return path
