"""Writes the MicroPython module that does on a board what was done to a recording."""

import textwrap

from ..models.spec import FilterSpec
from ..recordings.scaling import Channel
from .job import Job


def _quoted(channel: Channel) -> str:
    """A name from a file stays text in a comment, and any board can read it."""
    return ascii(channel.name[:40])


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 98, initial_indent="# ", subsequent_indent="#   ")


def _raw_values(channel: Channel) -> str:
    if channel.bits == 16:
        return "16-bit sound, in an array('h'); or ADC counts around 32768, in an array('H')"
    if channel.bits:
        return f"signed {channel.bits}-bit sound, in an array('{channel.type_code()}')"
    values = f"(value - {channel.origin!r})".replace("- -", "+ ") if channel.origin else "value"
    scaled = f"{values} * {channel.counts:g}"
    what = "the recording's whole numbers" if scaled == "value * 1" else f"round({scaled})"
    return f"{what}, in an array('{channel.type_code()}')"


def _input(channel: Channel, job: Job, delay: int = 0) -> str:
    gain, divisor = (channel.gain * 2**channel.dropped_bits).as_integer_ratio()
    arguments = [*map(str, (channel.offset, gain, divisor.bit_length() - 1))]
    arguments += [spec.code() for spec in job.front.specs] + [f"Delay({delay})"] * (delay > 0)
    keywords = {"drop": channel.dropped_bits, "zero": 32768 * (channel.bits == 16)}
    return f"Input({', '.join([*arguments, *(f'{k}={v}' for k, v in keywords.items() if v)])})"


def _chain(job: Job, name: str, first_filter: int, numbered: bool) -> list[str]:
    filters, parts = [], [f"{_input(job.d, job)},  # d"]
    for number, link in enumerate(job.wired()[0], first_filter):
        f = f"f{number}" if numbered else "f"
        filters.append(f"{f} = {link.stage.spec.code()}")
        delay = 0 if link.stage.spec.has_delay_line else link.stage.delay
        parts += [f"Delay({-delay}),"] * (delay < 0)
        parts.append(f"({f}, {_input(link.x, job, delay)}),  # x" if link.x else f"{f},")
    return [*filters, f"{name} = Chain(", *(f"    {part}" for part in parts), ")"]


def _manual(jobs: list[Job]) -> list[str]:
    recording, factor = jobs[0].recording, jobs[0].front.factor
    rate = f" at {recording.rate:g} samples a second" if recording.rate else ""
    call = "process(x, d, e)" if recording.xs else "process(d, e)"
    lines = _comment(f"{call} cleans a block{rate}, of any length, and allocates nothing.")

    def place(role: str, number: int, count: int) -> str:
        return f"{role}[{number}]" if count > 1 else role

    for role, channels in (("x", recording.xs), ("d", [job.d for job in jobs])):
        for number, channel in enumerate(channels):
            where = place(role, number, len(channels))
            is_file = channel.name in recording.name.split(" and ")
            source = f"{'file' if is_file else 'column'} {_quoted(channel)}"
            lines += _comment(f"{where} is {source}: {_raw_values(channel)}.")
    for number, job in enumerate(jobs):
        late = job.wired()[1]
        lines += _comment(
            f"{place('e', number, len(jobs))} is an array('h') that gets the output; 1 in it is"
            f" {1 / job.d.gain:.6g} in d's buffer."
            + (f" It is {late} outputs late." if late else "")
        )
    if factor > 1:
        lines += _comment(f"There is one output for each {factor} samples; it returns how many.")
    return lines


def _entry(names: list[str], has_x: bool) -> list[str]:
    if has_x and len(names) == 1:
        return [f"process = {names[0]}.process"]
    head = ["def process(x, d, e):"]
    if not has_x:
        head = [
            "def process(x, d, e=None):",
            "    if e is None:  # there is no x, so it may be left out",
            "        d, e = x, d",
        ]
    calls = [f"{name}.process(x, d[{n}], e[{n}])" for n, name in enumerate(names)]
    calls = calls if names[1:] else [f"{names[0]}.process(x, d, e)"]
    return ["", "", *head, *(f"    {call}" for call in calls[:-1]), f"    return {calls[-1]}"]


def board_module(jobs: list[Job]) -> str:
    """One job for each signal to clean."""
    specs: list[FilterSpec] = [link.stage.spec for job in jobs for link in job.links]
    names = [f"_chain{number}" for number in range(1, len(jobs) + 1)] if jobs[1:] else ["_chain"]
    body: list[str] = []
    made = 0
    for job, name in zip(jobs, names, strict=True):
        body += _chain(job, name, made + 1, len(specs) > 1)
        made += len(job.links)
    classes = sorted({name for spec in (*jobs[0].front.specs, *specs) for name in spec.classes()})
    parts = ["Chain", *["Delay"] * any("Delay(" in line for line in body), "Input"]
    lines = [
        *_manual(jobs),
        f"from adaptfir import {', '.join(classes)}",
        f"from adaptfir.pipeline import {', '.join(parts)}",
        "",
        *body,
        *_entry(names, bool(jobs[0].recording.xs)),
    ]
    return "\n".join(lines) + "\n"
