from functools import partial
from typing import Annotated

from ...errors import InputError
from ...files import check_outputs
from ...progress import progress_bar
from .. import options, printing


def tune(
    file: options.File,
    d_file: options.SecondFile = None,
    x: options.XColumns = None,
    d: options.DColumns = None,
    hum: options.Hum = None,
    rate: options.Rate = None,
    band: options.Band = None,
    decimate: options.Decimate = None,
    code: options.Code = None,
    max_ram: Annotated[
        float, options.option("The heap that the module may take on a Pico, in kB.", "KB")
    ] = 100,
    max_load: Annotated[
        float, options.option("The share of a Pico that it may take, in percent.", "PERCENT")
    ] = 100,
    target: options.Target = None,
    build: options.Build = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the filter that suits a recording, and give the module for a board."""
    from ...device.targets import open_target
    from ...recordings import read_recording
    from ..planning import blank_jobs
    from ..tuning import Budget, tune

    check_outputs([code], [file, d_file])
    options.check_code_name(code)
    recording = read_recording(file, d_file, x=x or [], d=d or [], rate=rate, needs_x=hum is None)
    if recording.rate is None and max_load != 100:
        raise InputError(
            f"--max-load needs the sample rate, which {file} does not state; give --rate"
        )
    jobs = blank_jobs(recording, band, decimate)
    budget = Budget(1000 * max_ram, max_load / 100, recording.rate)
    with open_target(target, build) as device, progress_bar("Tuning") as advance:
        result = tune(device, jobs, budget, hum, partial(advance, 1))
    options.write_code(code, result["code"])
    options.finish(result, as_json, printing.tune_summary(result, code))
