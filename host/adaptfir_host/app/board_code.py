"""MicroPython that does on a board what was done to a recording."""

import math

from ..recordings.scaling import Channel
from .job import Job


def _scaled(role: str, channel: Channel) -> str:
    return f"    {role} = max(-32768, min(32767, {channel.code('raw_' + role)}))"


def _delayed(role: str, samples: int, setup: list[str], body: list[str]) -> None:
    if samples > 0:
        line = f"line{len(setup)}"
        setup.append(f"{line} = [0] * {samples}")
        body += [f"    {line}.append({role})", f"    {role} = {line}.pop(0)"]


def board_lines(job: Job) -> str:
    if job.own:
        inputs = "x, d" if job.recording.xs else "d"
        return f"{job.own.imports()}\n\nf = {job.own.code()}\nf.process({inputs}, e)\n"
    imports = dict.fromkeys(link.stage.spec.imports() for link in job.links)
    roles, setup, body = [], [], [_scaled("d", job.d)]
    late = 0  # samples by which the filters so far have delayed d
    for number, link in enumerate(job.links, 1):
        f, x = (f"{letter}{number}" if job.links[1:] else letter for letter in "fx")
        spec, delay = link.stage.spec, link.stage.delay
        setup.append(f"{f} = {spec.code()}")
        if link.x:
            roles.append(x)
            body.append(_scaled(x, link.x))
            own_delay = 0 if spec.canceller else delay  # Canceller has a delay line of its own
            _delayed(x, late + max(own_delay, 0), setup, body)
            _delayed("d", -own_delay, setup, body)
            late += max(-delay, 0)
        body.append(f"    d = {f}.step({x + ', ' if link.x else ''}d)")
    bits = round(math.log2(job.d.counts)) + 1
    units = f"{bits}-bit samples, as stored" if bits > 1 else "values in the recording's units"
    arguments = ", ".join(f"raw_{role}" for role in (*roles, "d"))
    head = f"def clean({arguments}):  # {units}"
    end = f"    return d  # d's unit times {job.d.gain:.6g}"
    return "\n".join([*imports, "", *setup, "", head, *body, end, ""])
