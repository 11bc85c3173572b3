from functools import partial
from pathlib import Path
from typing import Annotated

from ...errors import InputError
from ...files import check_outputs
from ...models.choices import FILTER_HELP, TAPS_HELP
from ...progress import progress_bar
from .. import options, printing
from ..options import option

_TRACE_POINTS = 150  # in the report's plot of the step


def _check_names(report: Path | None, record: Path | None) -> None:
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {report}: the name must end in .html")
    if record and record.suffix.lower() in (".wav", ".flac", ".csv", ".tsv", ".txt", ".dat"):
        raise InputError(
            f"--record keeps a run for replay, in a file such as first.run; --out writes {record}"
        )


def _check_mode(modes: dict[str, bool], shapes_a_filter: bool, has_settings: bool) -> None:
    given = [name for name, on in modes.items() if on]
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} do not go together")
    if modes["--own"] and (shapes_a_filter or has_settings):
        raise InputError("--own takes no --filter, --taps, --delay, --set, --bare or --hum")
    if given and shapes_a_filter:
        raise InputError(
            f"{given[0]} has its own filter, so it takes no --filter, --taps, --delay or --bare"
        )


def run(
    file: options.File,
    d_file: options.SecondFile = None,
    x: options.XColumns = None,
    d: options.DColumns = None,
    hum: options.Hum = None,
    notch: options.Notch = False,
    enhance: options.Enhance = False,
    rate: options.Rate = None,
    band: options.Band = None,
    decimate: options.Decimate = None,
    name: Annotated[str | None, option(FILTER_HELP, "NAME", "--filter")] = None,
    taps: Annotated[int | None, option(TAPS_HELP, "N")] = None,
    delay: Annotated[
        str | None, option("Samples by which d lags x (negative if it leads), or auto.", "N|auto")
    ] = None,
    settings: options.Settings = None,
    bare: Annotated[bool, option("The filter alone, without Canceller.", None, "--bare")] = False,
    own: options.Own = None,
    make: options.Make = None,
    reference: options.Reference = None,
    tolerance: Annotated[
        float | None,
        option("With --own: compare every sample within this, not the learning curves.", "LSB"),
    ] = None,
    target: options.Target = None,
    build: options.Build = None,
    out: Annotated[
        Path | None, option("Write the cleaned signal, as .csv or .wav.", "FILE")
    ] = None,
    report: Annotated[Path | None, option("Write a page of plots.", "FILE.html")] = None,
    record: Annotated[Path | None, option("Keep the run, for `adaptfir replay`.", "FILE")] = None,
    code: options.Code = None,
    as_json: options.AsJson = False,
) -> None:
    """Filter a recording on a device, and check it against the reference.

    With none of --filter, --taps and --set, it chooses them from the recording.
    """
    from ...device.targets import open_target
    from ...judge.replay import save_runs
    from ...models.settings import parse_settings
    from ...recordings import read_recording
    from ...recordings.write import check_format, write_cleaned
    from .. import planning
    from ..board_load import BoardModule
    from ..job import Job
    from ..outcome import Outcome, summarise

    reference_file = Path(reference.rpartition(":")[0]) if reference else None
    check_outputs([out, report, record, code], [file, d_file, own, reference_file])
    _check_names(report, record)
    options.check_code_name(code)
    if own and code:
        raise InputError("with --own, your file is the code for a board, so it takes no --code")
    chosen = parse_settings(settings or [])
    modes = {
        "--own": bool(own),
        "--hum": hum is not None,
        "--enhance" if enhance else "--notch": notch or enhance,
    }
    _check_mode(modes, bool(name or taps is not None or delay or bare), bool(chosen))
    block = options.own_block(own, make, reference, tolerance)
    request = planning.Request()
    if not any(modes.values()):
        request = planning.Request.of(name, taps, delay, chosen, bare)
    spec = request.spec

    inputs = block.reference_inputs if block else spec.model.inputs if spec else 2
    needs_x = inputs == 2 and not (hum is not None or notch or enhance)
    has_front_end = band is not None or decimate not in (None, 1)
    recording = read_recording(
        file,
        d_file,
        x=x or [],
        d=d or [],
        rate=rate,
        needs_x=needs_x,
        x_optional=has_front_end and not (block or spec or delay or bare),
        as_given=bool(block),
    )
    jobs = planning.blank_jobs(recording, band, decimate)
    if out:
        check_format(out, jobs[0].rate, len(jobs))
    with progress_bar("Trying filters") as advance:

        def plan(job: Job) -> Job:
            if block:
                return planning.plan_own(job, block)
            if hum is not None:
                return planning.plan_hum(job, hum, chosen)
            if notch or enhance:
                return planning.plan_notch(job, enhance, chosen)
            return planning.plan_cancelling(job, request, partial(advance, 1))

        jobs = list(map(plan, jobs))
    total = sum(job.samples_to_feed() for job in jobs)
    with open_target(target, build) as device, progress_bar("Filtering", total) as advance:
        outcomes = [
            Outcome.of(job, device, _TRACE_POINTS if report else 0, advance) for job in jobs
        ]

    summary = summarise(outcomes)
    if out:
        write_cleaned(out, recording.ds, [outcome.values() for outcome in outcomes], jobs[0].rate)
    module = None
    if (code or report) and not block:
        with progress_bar("Timing the module"):
            module = BoardModule.of(jobs)
        options.write_code(code, module.text)
        summary |= module.figures() | {"notes": [*summary["notes"], module.note()]}
    if report:
        from ..report import write_report

        write_report(report, outcomes, module)
    if record:
        save_runs(record, [run for outcome in outcomes for run in outcome.recorded()])
        if not summary["passed"]:
            summary["notes"].append(
                f"{record} keeps these wrong bits, and replay will require them."
            )
    options.finish(summary, as_json, printing.run_summary(summary))
