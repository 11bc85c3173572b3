from typing import Annotated

from ...errors import InputError
from ...progress import progress_bar
from .. import options, printing


def tune(
    file: options.File,
    d_file: options.SecondFile = None,
    x: options.XColumn = None,
    d: options.DColumn = None,
    rate: options.Rate = None,
    max_ram: Annotated[
        float, options.option("The heap that the filter may take on a Pico, in kB.", "KB")
    ] = 100,
    max_load: Annotated[
        float, options.option("The share of a Pico that it may take, in percent.", "PERCENT")
    ] = 100,
    target: options.Target = None,
    build: options.Build = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the filter that suits a recording, and print the lines to paste."""
    from ...analysis.tune import tune
    from ...device.targets import open_target
    from ...recordings import read_recording
    from ..board_code import board_lines

    recording = read_recording(file, d_file, x=x, d=d, rate=rate)
    if recording.rate is None and max_load != 100:
        raise InputError(
            f"--max-load needs the sample rate, which {file} does not state; give --rate"
        )
    hertz = recording.rate or 0
    with open_target(target, build) as device, progress_bar("Tuning") as advance:
        trials = tune(
            device,
            recording,
            lambda cost: cost.ram_bytes <= 1000 * max_ram and 100 * cost.load(hertz) <= max_load,
            advance,
        )
    notes = list(recording.notes)
    if trials[0].score < 1:
        notes.append(
            "No filter helps: x explains almost nothing of d. Check which columns are used."
        )
    ranking = [trial.summary(recording.rate) for trial in trials]
    result = {
        **ranking[0],
        "code": board_lines(recording, trials[0].spec),
        "ranking": ranking,
        "notes": notes,
    }
    options.finish(result, as_json, printing.tune_summary(result))
