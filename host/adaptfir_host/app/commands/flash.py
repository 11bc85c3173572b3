from typing import Annotated

from .. import options, printing


def flash(
    target: Annotated[
        str, options.option("auto (the one USB serial port), a serial port or a pyserial URL.", "T")
    ] = "auto",
    build: options.Build = None,
) -> None:
    """Install the fastest build that a board can load, and test it."""
    from ...device.targets import OWN_PROCESSES, open_target
    from ...judge.selfcheck import self_test

    with open_target(target, build, flash=True) as device:
        faults = self_test(device)
    lines = [
        printing.device_line(device.identity()),
        *faults,
        f"Self-test {'FAILED' if faults else 'passed'}.",
    ]
    if target in OWN_PROCESSES:
        lines.append(
            f"{target} starts afresh with current firmware for each command, so it needs no"
            " flashing."
        )
    options.finish({"passed": not faults}, False, "\n".join(lines))
