import textwrap
from typing import Annotated

from .. import options, printing


def flash(
    target: Annotated[
        str, options.option("auto (the one USB serial port), a serial port or a pyserial URL.", "T")
    ] = "auto",
    build: options.Build = None,
) -> None:
    """Install the fastest build that works on a board, and test it."""
    from ...device.targets import OWN_PROCESSES
    from ..flashing import flash_and_test

    flashed = flash_and_test(target, build)
    faults, lines = flashed.faults, []
    if flashed.native_faults:
        lines.append("The native build failed on this board, so the slower viper was installed:")
        lines += [textwrap.indent(fault, "  ") for fault in flashed.native_faults]
    lines += [
        printing.device_line(flashed.identity),
        *faults,
        f"Self-test {'FAILED' if faults else 'passed'}.",
    ]
    if target in OWN_PROCESSES:
        lines.append(
            f"{target} starts afresh with current firmware for each command, so it needs no"
            " flashing."
        )
    options.finish({"passed": not faults}, False, "\n".join(lines))
