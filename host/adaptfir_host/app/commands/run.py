from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ...errors import InputError
from ...files import check_outputs
from ...models.choices import DEFAULT_FILTER, DEFAULT_TAPS, FILTER_HELP
from ...progress import progress_bar
from .. import options, printing
from ..options import option

if TYPE_CHECKING:
    from ...recordings import Recording


def _check_names(report: Path | None, record: Path | None) -> None:
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {report}: the name must end in .html")
    if record and record.suffix.lower() in (".wav", ".flac", ".csv", ".tsv", ".txt", ".dat"):
        raise InputError(
            f"--record keeps a run for replay, in a file such as first.run; --out writes {record}"
        )


def _lag(delay: str | None) -> int | None:
    """None asks for it to be found."""
    try:
        return None if delay == "auto" else int(delay or 0)
    except ValueError:
        raise InputError(
            f"--delay takes a whole number of samples or auto, not {delay!r}"
        ) from None


def _whole_rate(recording: "Recording") -> int:
    if recording.rate is None:
        raise InputError(
            f"--hum needs the sample rate, which {recording.name} does not state; give --rate"
        )
    return round(recording.rate)


def run(
    file: options.File,
    d_file: options.SecondFile = None,
    x: options.XColumn = None,
    d: options.DColumn = None,
    hum: Annotated[
        int | None, option("Remove mains hum, with no reference: 50 or 60.", "HZ")
    ] = None,
    rate: options.Rate = None,
    name: Annotated[str | None, option(FILTER_HELP, "NAME", "--filter")] = None,
    taps: Annotated[
        int | None, option(f"The filter's length; {DEFAULT_TAPS} by default.", "N")
    ] = None,
    delay: Annotated[
        str | None, option("Samples by which d lags x (negative if it leads), or auto.", "N|auto")
    ] = None,
    settings: Annotated[
        list[str] | None, option("A filter setting, such as step=0.1.", "KEY=VALUE", "--set")
    ] = None,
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
    as_json: options.AsJson = False,
) -> None:
    """Filter a recording on a device, and check it against the reference."""
    from ...device.targets import open_target
    from ...models.model import filter_models
    from ...models.settings import parse_settings
    from ...models.spec import FilterSpec, filter_name
    from ...recordings import read_recording
    from ...recordings.write import check_format, write_cleaned
    from ..job import Job

    reference_file = Path(reference.rpartition(":")[0]) if reference else None
    check_outputs([out, report, record], [file, d_file, own, reference_file])
    _check_names(report, record)
    chosen, lag = parse_settings(settings or []), _lag(delay)
    shapes_a_filter = name or taps is not None or delay or bare
    if own and (shapes_a_filter or chosen or hum is not None):
        raise InputError("--own takes no --filter, --taps, --delay, --set, --bare or --hum")
    if hum is not None and shapes_a_filter:
        raise InputError(
            "--hum has a filter of its own, so it takes no --filter, --taps, --delay or --bare"
        )

    if block := options.own_block(own, make, reference, tolerance):
        needs_x = block.reference_inputs == 2
        recording = read_recording(
            file, d_file, x=x, d=d, rate=rate, needs_x=needs_x, as_given=True
        )
        job = Job(recording, block, 0, recording.notes)
    elif hum is None:
        name = filter_name(name or DEFAULT_FILTER)
        wrapped = not bare and name in filter_models()
        spec = FilterSpec(name, DEFAULT_TAPS if taps is None else taps, chosen, wrapped)
        needs_x = spec.model.inputs == 2
        job = Job.plan(
            read_recording(file, d_file, x=x, d=d, rate=rate, needs_x=needs_x), spec, lag
        )
    else:
        recording = read_recording(file, d_file, x=x, d=d, rate=rate, needs_x=False)
        if {"mains_hz", "rate_hz"} & set(chosen):
            raise InputError("--hum and --rate give mains_hz and rate_hz")
        job = Job.plan(recording, FilterSpec.hum(hum, _whole_rate(recording), **chosen), 0)
    if out:
        check_format(out, job.recording)
    with (
        open_target(target, build) as device,
        progress_bar("Filtering", len(job.recording.d.samples)) as advance,
    ):
        outcome = job.run(device, 150 if report else 0, advance)

    if out:
        write_cleaned(out, job.recording, outcome.e, job.keeps_offset)
    if report:
        from ..report import write_report

        write_report(report, outcome)
    if record:
        outcome.recorded().save(record)
        if not outcome.verdict:
            outcome.notes.append(f"{record} keeps these wrong bits, and replay will require them.")
    summary = outcome.summary()
    options.finish(summary, as_json, printing.run_summary(summary))
