"""The command line. It parses and prints; each command imports what it needs when it runs."""

import json
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from . import printing
from .errors import AdaptfirError, DeviceError, InputError
from .files import check_outputs
from .progress import progress_bar

app = typer.Typer(
    help="Integer-only adaptive filters for MicroPython boards.\n\nExit status: 0 passed; 1"
    " the device"
    " disagrees with the reference; 2 bad input or usage; 3 the device or the link failed.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _option(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


Target = Annotated[
    str | None,
    _option(
        "unix (the default; pico-sim on Windows), pico-sim, qemu, auto, a serial port or a"
        " pyserial URL.",
        "T",
    ),
]
Build = Annotated[
    str | None,
    _option("native, viper, source or plain; by default the fastest that loads.", "NAME"),
]
AsJson = Annotated[bool, _option("Print one JSON object.", None, "--json")]
File = Annotated[
    Path, typer.Argument(metavar="FILE", help="A WAV, FLAC or table; or, with D_FILE, x alone.")
]
SecondFile = Annotated[
    Path | None, typer.Argument(metavar="[D_FILE]", help="d, if it is in a file of its own.")
]
XColumn = Annotated[
    str | None, _option("The reference: a column's name, or its number from 1.", "COL", "--x")
]
DColumn = Annotated[str | None, _option("The signal to clean.", "COL", "--d")]
Rate = Annotated[float | None, _option("Samples a second, for a table.", "HZ")]


def _finish(result: dict[str, Any], as_json: bool, text: str) -> None:
    print(json.dumps(result) if as_json else text)
    raise typer.Exit(0 if result.get("passed", True) else 1)


@app.command()
def demo(
    target: Target = None,
    build: Build = None,
    out: Annotated[Path, _option("Where to save the plot.", "FILE.png")] = Path(
        "adaptfir-demo.png"
    ),
) -> None:
    """Clean a generated noisy signal with two filters, and plot it."""
    from .demo import SAMPLES, SPECS, run_demo
    from .targets import open_target

    check_outputs([out], [])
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
    _finish(
        {"passed": all(verdict for _, verdict, _ in results)},
        False,
        "\n".join([*lines, f"Saved {out}"]),
    )


@app.command()
def run(
    file: File,
    d_file: SecondFile = None,
    x: XColumn = None,
    d: DColumn = None,
    hum: Annotated[
        int | None, _option("Remove mains hum, with no reference: 50 or 60.", "HZ")
    ] = None,
    rate: Rate = None,
    name: Annotated[
        str | None,
        _option(
            "amfa (the default), nlms, lms, sign-sign, sign-error, sign-data,"
            " sign-error-nlms or sign-data-nlms.",
            "NAME",
            "--filter",
        ),
    ] = None,
    taps: Annotated[int | None, _option("The filter's length; 16 by default.", "N")] = None,
    delay: Annotated[
        str | None, _option("Samples by which d lags x (negative if it leads), or auto.", "N|auto")
    ] = None,
    settings: Annotated[
        list[str] | None, _option("A filter setting, such as step=0.1.", "KEY=VALUE", "--set")
    ] = None,
    bare: Annotated[bool, _option("The filter alone, without Canceller.", None, "--bare")] = False,
    target: Target = None,
    build: Build = None,
    out: Annotated[
        Path | None, _option("Write the cleaned signal, as .csv or .wav.", "FILE")
    ] = None,
    report: Annotated[Path | None, _option("Write a page of plots.", "FILE.html")] = None,
    record: Annotated[Path | None, _option("Keep the run, for `adaptfir replay`.", "FILE")] = None,
    as_json: AsJson = False,
) -> None:
    """Filter a recording on a device, and check it against the reference."""
    from .job import Job, device_vectors
    from .recordings import read_recording
    from .recordings.write import check_format, write_cleaned
    from .replay import RecordedRun
    from .spec import FilterSpec, filter_name, parse_settings
    from .targets import open_target

    check_outputs([out, report, record], [file, d_file])
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {report}: the name must end in .html")
    if record and record.suffix.lower() in (".wav", ".flac", ".csv", ".tsv", ".txt", ".dat"):
        raise InputError(
            f"--record keeps a run for replay, in a file such as first.run; --out writes {record}"
        )
    chosen = parse_settings(settings or [])
    try:
        lag = None if delay == "auto" else int(delay or 0)
    except ValueError:
        raise InputError(
            f"--delay takes a whole number of samples or auto, not {delay!r}"
        ) from None
    if hum is None:
        spec = FilterSpec(
            filter_name(name or "amfa"), 16 if taps is None else taps, chosen, not bare
        )
    elif name or taps is not None or delay or bare:
        raise InputError(
            "--hum has a filter of its own, so it takes no --filter, --taps, --delay or --bare"
        )
    recording = read_recording(file, d_file, x=x, d=d, rate=rate, needs_x=hum is None)
    if hum is not None:
        if recording.rate is None:
            raise InputError(
                f"--hum needs the sample rate, which {file} does not state; give --rate"
            )
        spec = FilterSpec("hum", 1, {**chosen, "mains_hz": hum, "rate_hz": round(recording.rate)})
    if out:
        check_format(out, recording)
    job = Job.plan(recording, spec, lag)
    with (
        open_target(target, build) as device,
        progress_bar("Filtering", len(recording.d.samples)) as advance,
    ):
        outcome = job.run(device, 150 if report else 0, advance)
    if out:
        write_cleaned(out, recording, outcome.e, keep_offset=not spec.canceller)
    if report:
        from .report import write_report

        write_report(report, outcome)
    if record:
        vectors = device_vectors(recording, job.spec, job.delay)
        RecordedRun(job.spec, *vectors, outcome.verdict.e, outcome.identity).save(record)
    summary = outcome.summary()
    _finish(summary, as_json, printing.run_summary(summary))


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From `adaptfir run --record`.")],
    target: Target = None,
    build: Build = None,
    as_json: AsJson = False,
) -> None:
    """Repeat a recorded run on a device, and require the same bits."""
    from .replay import RecordedRun
    from .targets import open_target

    recorded = RecordedRun.load(file)
    with (
        open_target(target, build) as device,
        progress_bar("Replaying", len(recorded.d)) as advance,
    ):
        difference = recorded.replay(device, advance)
    result = {
        "passed": not difference,
        "difference": difference,
        "recorded_on": recorded.identity,
        "device": device.identity(),
    }
    verdict = (
        f"FAILED: {difference}"
        if difference
        else f"PASSED: all {len(recorded.e):,} samples are the same"
    )
    if difference and recorded.identity.get("firmware") != device.identity()["firmware"]:
        verdict += "\nThe run was recorded with other firmware."
    _finish(
        result,
        as_json,
        f"{recorded.spec.code()} on {printing.device_line(device.identity())}\n{verdict}",
    )


@app.command()
def tune(
    file: File,
    d_file: SecondFile = None,
    x: XColumn = None,
    d: DColumn = None,
    rate: Rate = None,
    max_ram: Annotated[
        float, _option("The heap that the filter may take on a Pico, in kB.", "KB")
    ] = 100,
    max_load: Annotated[
        float, _option("The share of a Pico that it may take, in percent.", "PERCENT")
    ] = 100,
    target: Target = None,
    build: Build = None,
    as_json: AsJson = False,
) -> None:
    """Find the filter that suits a recording, and print the lines to paste."""
    from .job import board_lines
    from .recordings import read_recording
    from .targets import open_target
    from .tune import tune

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
    _finish(result, as_json, printing.tune_summary(result))


@app.command()
def check(
    target: Target = None,
    build: Build = None,
    junit: Annotated[Path | None, _option("Write JUnit XML.", "FILE")] = None,
    as_json: AsJson = False,
) -> None:
    """Prove every filter on a device."""
    import hashlib
    from dataclasses import asdict

    from .judge import selfcheck
    from .junit import write_junit
    from .targets import open_target

    check_outputs([junit], [])
    results: list[selfcheck.Result] = []
    try:
        with (
            open_target(target, build) as device,
            progress_bar("Checking", len(selfcheck.CASES)) as advance,
        ):
            for result in selfcheck.check(device):
                results.append(result)
                advance(1)
    except DeviceError as error:
        if junit:
            write_junit(junit, results, {}, str(error))
        raise
    if junit:
        write_junit(junit, results, device.identity())
    summary = {
        "passed": not any(result.faults for result in results),
        "sha256": hashlib.sha256("".join(result.sha256 for result in results).encode()).hexdigest(),
        "device": device.identity(),
        "results": [asdict(result) for result in results],
    }
    _finish(summary, as_json, printing.check_summary(summary))


@app.command()
def flash(
    target: Annotated[
        str, _option("auto (the one USB serial port), a serial port or a pyserial URL.", "T")
    ] = "auto",
    build: Build = None,
) -> None:
    """Install the fastest build that a board can load, and test it."""
    from .judge.selfcheck import self_test
    from .targets import OWN_PROCESSES, open_target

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
    _finish({"passed": not faults}, False, "\n".join(lines))


@app.command()
def bench(
    target: Target = None,
    build: Build = None,
    names: Annotated[
        list[str] | None, _option("Only this filter; may be repeated.", "NAME", "--filter")
    ] = None,
    taps: Annotated[list[int] | None, _option("Only this length; may be repeated.", "N")] = None,
    block: Annotated[
        int,
        typer.Option(
            min=0,
            max=256,
            metavar="N",
            help="Samples in each call, a power of two; 0 times step().",
        ),
    ] = 64,
    as_json: AsJson = False,
) -> None:
    """Measure each filter's speed and memory on a device."""
    from .bench import Bench, standard_rows
    from .spec import filter_name
    from .targets import open_target

    rows = standard_rows(list(map(filter_name, names or [])), taps or [], block)
    with open_target(target, build) as device, progress_bar("Timing", len(rows)) as advance:
        report = Bench(device).report(rows, advance)
    _finish(report, as_json, printing.bench_summary(report))


def main() -> None:
    # As an exit, so that a terminated command still frees its board and its scratch files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        app(prog_name="adaptfir")
    except AdaptfirError as error:
        print(f"adaptfir: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
