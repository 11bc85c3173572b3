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
    from ...judge.replay import load_runs
    from ...models.own import OwnBlock

    runs, notes = load_runs(file), []
    block = runs[0].spec
    if isinstance(block, OwnBlock) and own:
        runs = [replace(run, spec=OwnBlock(own, block.expression)) for run in runs]
    elif isinstance(block, OwnBlock):
        notes.append(f"It ran the recorded copy of {block.file}; --own names today's.")
    elif own:
        raise InputError(f"{file} is a run of {block.code()}, so it takes no --own")
    total = sum(len(run.d) for run in runs)
    with open_target(target, build) as device, progress_bar("Replaying", total) as advance:
        for run in runs:
            if difference := run.replay(device, advance):
                break
        identity = device.identity()
    verdict = f"PASSED: all {total:,} samples are the same"
    verdict += f", counting each of {len(runs)} blocks' own" * (len(runs) > 1)
    if difference:
        verdict = f"{'CHANGED' if run.change else 'FAILED'}: {difference}"
        if not run.change and run.identity.get("firmware") != identity["firmware"]:
            notes.append("The run was recorded with other firmware.")
    result = {
        "passed": not difference,
        "difference": difference,
        "changed_on_purpose": bool(difference and run.change),
        "notes": notes + [run.change] * bool(difference and run.change),
        "recorded_on": run.identity,
        "device": identity,
    }
    blocks = run.spec.code() if difference else ", ".join(each.spec.code() for each in runs)
    heading = f"{blocks} on {printing.device_line(identity)}"
    options.finish(result, as_json, "\n".join([heading, verdict, *notes]))
