import gc
import itertools
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before numpy: its idle threads spin

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

import forks
from adaptfir_host import open_target
from adaptfir_host.compiler.package import unpacked
from adaptfir_host.device.targets import pico, qemu, unix
from adaptfir_host.files import cache_dir
from support import DATA, FORKS, cli_json, require

pytest_plugins = ["pytester"]
if sys.platform == "win32":  # these need a pty
    collect_ignore = [
        f"host/test_{name}.py"
        for name in ("link", "flash", "plugin", "boards", "exec", "build_command", "xtensa")
    ]

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def waits(item):
    """For a cable, a time-out or the emulated Pico's clock"""
    on_a_cable = item.path.stem in ("test_link", "test_flash", "test_boards", "test_capture")
    return on_a_cable or bool({"pico_image", "relay", "esp32"} & set(item.fixturenames))


def pytest_collection_modifyitems(items):
    """Each worker starts on its share of the list. Half of them get the tests that mostly wait
    first, since at the end these would leave the cores idle."""
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    spare = max(workers // 2, 1)
    waiting = [item for item in items if waits(item)]
    busy = iter([item for item in items if not waits(item)])
    ordered = []
    for worker in range(spare):
        ordered += waiting[worker::spare]
        ordered += itertools.islice(
            busy, max(len(items) * (worker + 1) // workers - len(ordered), 0)
        )
    items[:] = [*ordered, *busy]
    gc.freeze()  # or the collector would search the imports and the tests again and again
    gc.set_threshold(100_000)  # the compiler makes many objects, and few cycles


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        stack.enter_context(forks.serving())


@pytest.fixture(scope="session", autouse=True)
def usual_environment():
    FORKS.adopt_environment()


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(
            f"the public recordings are not in {DATA}; ADAPTFIR_TEST_DATA names their folder"
        )
    return DATA


@pytest.fixture(scope="session")
def pico_image():
    return require(pico.image)


@pytest.fixture(scope="session")
def qemu_image():
    return require(qemu.program_and_image)


@pytest.fixture(scope="session")
def unix_platform():
    require(unix.interpreter)
    with open_target("unix") as device:
        return device.platform


@pytest.fixture(scope="session")
def usual_check(unix_platform, tmp_path_factory, worker_id):
    """What `adaptfir check` says of the default target, with its JUnit file. One worker runs it."""
    own = tmp_path_factory.getbasetemp()
    saved = (own if worker_id == "master" else own.parent) / "check.json"
    junit = saved.with_suffix(".xml")
    with FileLock(saved.with_suffix(".lock")):
        if not saved.exists():
            saved.write_text(json.dumps(cli_json("check", "--junit", junit, afresh=True)))
    return json.loads(saved.read_text()) | {"junit": junit}


@pytest.fixture
def same_cache(monkeypatch):
    """Named before `pytester`, whose own home would have an empty one."""
    monkeypatch.setenv("ADAPTFIR_CACHE", str(cache_dir()))


@pytest.fixture
def micropython(unix_platform, tmp_path):
    """Runs a script on the unix port, in a scratch folder, and returns what it printed."""

    def run(script, build=None):
        if build and build not in unix_platform.builds():
            pytest.skip(f"this unix port has no {build} build")
        (tmp_path / "script.py").write_text(script)
        folder = unpacked(unix_platform.choose(build), unix_platform)
        command = [unix.interpreter(), "-X", "heapsize=16M", "script.py"]
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env={"MICROPYPATH": f"{folder}:{tmp_path}"},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def relay(unix_platform, tmp_path):
    """A board that has the firmware, behind a cable."""
    from relay import Relay

    shutil.copytree(unpacked(unix_platform.choose(None), unix_platform), tmp_path / "board" / "lib")
    with Relay(tmp_path / "board") as cable:
        yield cable
