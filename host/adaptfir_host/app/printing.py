"""Words the commands' results for a terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

_QEMU_CORES = {"armv7emdp": "Cortex-M7", "rv32imc": "RV32", "xtensawin": "Xtensa"}


def printable(text: str) -> str:
    """Users' text may hold escape codes, which a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """The first column is set left and the others right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False)
    for position, title in enumerate(header):
        grid.add_column(title, justify="right" if position else "left")
    for row in rows:
        texts = ("-" if c is None else f"{c:,}" if isinstance(c, int) else str(c) for c in row)
        grid.add_row(*map(Text, texts))
    console = Console(width=1000, color_system=None)
    with console.capture() as captured:
        console.print(grid)
    return captured.get().rstrip("\n")


def device_line(identity: dict[str, str]) -> str:
    core = _QEMU_CORES.get(identity["architecture"], "Cortex-M3")
    emulated = {"pico-sim": " (an emulated Pico)", "qemu": f" (an emulated {core})"}
    return (
        f"{identity['target']}{emulated.get(identity['target'], '')}, MicroPython"
        f" {identity['micropython']}, {identity['build']} build"
    )


def _run_figures(summary: dict[str, Any]) -> list[str]:
    ours, floats = summary["device_db"], summary["reference_db"]
    level = f"{ours:z.1f} dB cancelled (float reference {floats:z.1f} dB)"
    if not summary["cancels"]:
        level = f"e is at {-ours:+z.1f} dB against d (float reference {-floats:+z.1f} dB)"
    lines = [
        f"{summary['filter']} on {device_line(summary['device'])}",
        f"{summary['samples']:,} samples: {level}",
    ]
    if "far_end_db" in summary:
        lines.append(f"While only the far end talks, d is down {summary['far_end_db']:.1f} dB.")
    if count := summary.get("hum_lines"):
        what = "The mains line is" if count == 1 else f"The hum's {count} lines together are"
        lines.append(f"{what} down {summary['hum_db']:.1f} dB.")
    if "microseconds" in summary:
        cycles = f", or {summary['cycles']:,} cycles," if summary["cycles"] else ""
        lines.append(f"A sample takes {summary['microseconds']:g} us{cycles} in blocks of 64.")
    return lines


def run_summary(summary: dict[str, Any]) -> str:
    verdict = "PASSED: the device agrees" if summary["passed"] else "FAILED: the device disagrees"
    lines = [] if "signals" in summary else _run_figures(summary)
    for signal in summary.get("signals", []):
        lines += [f"{signal['name']}:", *(f"  {line}" for line in _run_figures(signal))]
    lines += [*summary["notes"], f"sha256 {summary['sha256']}", f"{verdict} with the reference"]
    lines += [
        f"  {check}: {fault}" for check, found in summary["faults"].items() for fault in found[:3]
    ]
    return "\n".join(lines)


def check_summary(summary: dict[str, Any]) -> str:
    lines = [device_line(summary["device"])]
    for result in summary["results"]:
        lines.append(
            f"{'FAILED' if result['faults'] else 'ok':7}{result['sha256'][:8]:8}  {result['name']}"
        )
        lines += [f"         {fault}" for fault in result["faults"]]
    failed = sum(bool(result["faults"]) for result in summary["results"])
    counts = f"{len(summary['results']) - failed} passed, {failed} failed"
    return "\n".join([*lines, f"sha256 {summary['sha256']}", counts])


def bench_summary(report: dict[str, Any]) -> str:
    clock = f", {report['clock_hz'] / 1e6:g} MHz" if report["clock_hz"] else ""
    keys = (
        "microseconds",
        "cycles",
        "worst_cycles",
        "highest_rate_hz",
        "heap_bytes",
        "kernel_bytes",
    )
    rows = [[r["code"], r["block"] or "step", *(r[key] for key in keys)] for r in report["results"]]
    header = [
        "filter",
        "block",
        "us/sample",
        "cycles",
        "worst block",
        "top rate, Hz",
        "heap, B",
        "kernel, B",
    ]
    notes = [result["note"] for result in report["results"] if result.get("note")]
    return "\n".join([f"{device_line(report['device'])}{clock}", table(header, rows), *notes])


def tune_summary(result: dict[str, Any], code: Path | None) -> str:
    tables = [f"For {signal['name']}:\n{_ranking(signal)}" for signal in result.get("signals", [])]
    legend = (
        "The score is what is removed of the unwanted part, with no credit for chasing the wanted"
        " signal.\nCancelled is the plain drop in power, in the second half."
    )
    drops = [f"{each['device_db']:.1f} dB of {each['name']}" for each in result.get("signals", [])]
    cancelled = ", and ".join(drops) or f"{result['device_db']:.1f} dB of this recording"
    notes = [f"The first cancels {cancelled}.", *result["notes"]]
    ending = "\n".join([*notes, f"Wrote {code}."])
    if not code:
        ending = result["code"] + "".join(f"# {' '.join(note.splitlines())}\n" for note in notes)
    return "\n\n".join([*(tables or [_ranking(result)]), legend, ending])


def _ranking(result: dict[str, Any]) -> str:
    rows = [
        [
            row["filter"],
            *(f"{row[key]:.1f}" for key in ("score_db", "device_db")),
            f"{row['ram_bytes'] / 1000:.1f}",
            row["cycles"],
            None if row["load"] is None else f"{row['load']:.1%}",
        ]
        for row in result["ranking"]
    ]
    return table(["filter", "score, dB", "cancelled, dB", "RAM, kB", "cycles", "Pico load"], rows)
