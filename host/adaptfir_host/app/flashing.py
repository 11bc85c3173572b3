"""Installs a build and tests it. If native code fails on a board, the viper build replaces it."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field

from ..device.device import Device
from ..device.repl import RESET_ADVICE
from ..device.targets import OWN_PROCESSES, open_target
from ..errors import AdaptfirError, LinkError
from ..judge.selfcheck import self_test
from ..progress import note

_RETURN_S = 10  # a board's own USB port vanishes while it resets
_RETRY_S = 0.5


@dataclass
class Flashed:
    identity: dict[str, str]
    faults: list[str]
    native_faults: list[str] = field(default_factory=list)  # why viper was installed instead


def flash_and_test(target: str, wanted: str | None) -> Flashed:
    with open_target(target, wanted, flash=True) as device:
        has_second_choice = device.build == "native" and "viper" in device.platform.builds()
        if wanted or target in OWN_PROCESSES or not has_second_choice:
            return Flashed(device.identity(), self_test(device))
        try:
            faults = self_test(device)
        except AdaptfirError as error:  # it reset the board, or would not load
            faults = [str(error).removesuffix(f"; {RESET_ADVICE}")]
        if not faults:
            return Flashed(device.identity(), [])
    note("The native build failed its self-test, so the viper build will replace it.")
    with ExitStack() as stack:
        device = _reopened_with_viper(stack, target)
        return Flashed(device.identity(), self_test(device), faults)


def _reopened_with_viper(stack: ExitStack, target: str) -> Device:
    deadline = time.monotonic() + _RETURN_S
    while True:
        try:
            return stack.enter_context(open_target(target, "viper", flash=True))
        except LinkError as error:
            if time.monotonic() > deadline:
                raise LinkError(
                    f"the board did not come back after the native build failed: {error}\nReset"
                    f" it, and run `adaptfir flash --target {target} --build viper`"
                ) from None
        time.sleep(_RETRY_S)
