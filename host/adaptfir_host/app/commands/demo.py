from pathlib import Path
from typing import Annotated

from ...errors import InputError
from ...files import check_outputs
from ...progress import progress_bar
from .. import options, printing


def demo(
    target: options.Target = None,
    build: options.Build = None,
    out: Annotated[Path, options.option("Where to save the plot.", "FILE.png")] = Path(
        "adaptfir-demo.png"
    ),
) -> None:
    """Clean a generated noisy signal with two filters, and plot it."""
    from ...device.targets import open_target
    from ..demo import SAMPLES, SPECS, run_demo

    check_outputs([out], [])
    if out.suffix.lower() not in ("", ".png"):
        raise InputError(f"--out {out}: the plot is a PNG, so the name must end in .png")
    with (
        open_target(target, build) as device,
        progress_bar("Filtering", SAMPLES * len(SPECS)) as advance,
    ):
        results = run_demo(device, out, advance)
    lines = [
        f"A generated heartbeat under noise and hum, on {printing.device_line(device.identity())}"
    ]
    lines += [
        f"{spec.code()}: {gain:.1f} dB less noise; {verdict}" for spec, verdict, gain in results
    ]
    options.finish(
        {"passed": all(verdict for _, verdict, _ in results)},
        False,
        "\n".join([*lines, f"Saved {out}"]),
    )
