"""Gives users' tests a `device` fixture. Under pytest-xdist each worker claims its own board."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

from ..errors import AdaptfirError

if TYPE_CHECKING:
    from ..device.device import Device

_EMULATED = ("unix", "pico-sim", "qemu")  # each worker can have one of its own


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("adaptfir")
    group.addoption(
        "--adaptfir-target",
        action="append",
        default=[],
        metavar="TARGET",
        help="unix, pico-sim, qemu, auto, a serial port or a pyserial URL; repeat it for"
        " more boards",
    )
    group.addoption("--adaptfir-build", metavar="BUILD", help="native, viper, source or plain")


def _targets(config: pytest.Config) -> list[str]:
    return list(dict.fromkeys(config.getoption("adaptfir_target")))


def _board_count(config: pytest.Config) -> int | None:
    targets = _targets(config)
    return len(targets) if targets and not set(targets) & set(_EMULATED) else None


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    return _board_count(config)


def pytest_configure(config: pytest.Config) -> None:
    workers, boards = getattr(config.option, "numprocesses", None), _board_count(config)
    if isinstance(workers, int) and boards and workers > boards:
        raise pytest.UsageError(
            f"-n {workers} needs a board for each worker, and there are {boards}; use -n auto"
        )


class _Claim:
    """A worker's target, which is opened again after a test leaves it broken."""

    def __init__(self, config: pytest.Config, locks: ExitStack) -> None:
        self._build = config.getoption("adaptfir_build")
        self._target = self._choose(_targets(config), locks) if _targets(config) else None
        self._open = locks.enter_context(ExitStack())
        self._device: Device | None = None

    @staticmethod
    def _choose(targets: list[str], locks: ExitStack) -> str:
        from filelock import FileLock, Timeout

        from ..files import cache_dir

        for target in targets:
            try:
                if target not in _EMULATED:
                    name = hashlib.sha256(target.encode()).hexdigest()[:16]
                    locks.enter_context(FileLock(cache_dir("locks") / name, timeout=0))
                    return target
            except Timeout:
                continue
        if emulated := [target for target in targets if target in _EMULATED]:
            return emulated[int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % len(emulated)]
        pytest.fail(f"other test runs hold all of {', '.join(targets)}", pytrace=False)

    def device(self) -> "Device":
        from ..device.targets import open_target

        if self._device is None or not self._device.usable:
            self._device = None
            self._open.close()
            self._device = self._open.enter_context(open_target(self._target, self._build))
        return self._device


@pytest.fixture(scope="session")
def _adaptfir_claim(pytestconfig: pytest.Config) -> Iterator[_Claim]:
    with ExitStack() as locks:
        yield _Claim(pytestconfig, locks)


@pytest.fixture
def device(_adaptfir_claim: _Claim, request: pytest.FixtureRequest) -> "Device":
    """An open adaptfir device. JUnit reports name it among each test's properties."""
    try:
        opened = _adaptfir_claim.device()
    except AdaptfirError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    request.node.user_properties += [
        (f"adaptfir_{key}", value) for key, value in opened.identity().items()
    ]
    return opened
