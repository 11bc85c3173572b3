from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ...errors import InputError
from ...progress import progress_bar
from .. import options, printing


def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From `adaptfir run --record`.")],
    own: Annotated[
        Path | None,
        options.option("For a run of your own block: this file, not the recorded copy.", "FILE.py"),
    ] = None,
    target: options.Target = None,
    build: options.Build = None,
    as_json: options.AsJson = False,
) -> None:
    """Repeat a recorded run on a device, and require the same bits."""
    from ...device.targets import open_target
    from ...judge.replay import RecordedRun
    from ...models.own import OwnBlock

    recorded, notes = RecordedRun.load(file), []
    block = recorded.spec
    if isinstance(block, OwnBlock) and own:
        recorded = replace(recorded, spec=OwnBlock(own, block.expression))
    elif isinstance(block, OwnBlock):
        notes.append(f"It ran the recorded copy of {block.file}; --own names today's.")
    elif own:
        raise InputError(f"{file} is a run of {block.code()}, so it takes no --own")
    with (
        open_target(target, build) as device,
        progress_bar("Replaying", len(recorded.d)) as advance,
    ):
        difference = recorded.replay(device, advance)
        identity = device.identity()
    if difference and recorded.identity.get("firmware") != identity["firmware"]:
        notes.append("The run was recorded with other firmware.")
    result = {
        "passed": not difference,
        "difference": difference,
        "notes": notes,
        "recorded_on": recorded.identity,
        "device": identity,
    }
    same = f"PASSED: all {len(recorded.e):,} samples are the same"
    heading = f"{block.code()} on {printing.device_line(identity)}"
    lines = [heading, f"FAILED: {difference}" if difference else same, *notes]
    options.finish(result, as_json, "\n".join(lines))
