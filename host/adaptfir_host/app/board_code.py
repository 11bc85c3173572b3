"""MicroPython that does on a board what was done to a recording."""

import math

from ..device.device import Block
from ..models.own import OwnBlock
from ..recordings import Recording


def board_lines(recording: Recording, block: Block, delay: int = 0) -> str:
    roles = {"d": recording.d} if recording.x is None else {"x": recording.x, "d": recording.d}
    if isinstance(block, OwnBlock):
        return f"{block.imports()}\n\nf = {block.code()}\nf.process({', '.join(roles)}, e)\n"
    bits = round(math.log2(recording.d.counts)) + 1
    units = f"{bits}-bit samples, as stored" if bits > 1 else "values in the recording's units"
    scaled = "".join(
        f"    {role} = max(-32768, min(32767, {channel.code('raw_' + role)}))\n"
        for role, channel in roles.items()
    )
    line = ""
    if delay and not block.canceller:  # which has a delay line of its own
        late = "x" if delay > 0 else "d"
        line = f"line = [0] * {abs(delay)}\n"
        scaled += f"    line.append({late})\n    {late} = line.pop(0)\n"
    return (
        f"{block.imports()}\n\nf = {block.code()}\n{line}\n"
        f"def clean({', '.join('raw_' + role for role in roles)}):  # {units}\n"
        f"{scaled}    return f.step({', '.join(roles)})  # d's unit times {recording.d.gain:.6g}\n"
    )
