import re
from pathlib import Path
from typing import Annotated

from ...errors import InputError
from ...files import check_outputs
from ...progress import progress_bar
from .. import options, printing
from ..options import option

_MOST_VALUES = 20_000_000


def _pins(flag: str, text: str) -> tuple[int | str, ...]:
    names = [name.strip() for name in text.split(",")]
    if not all(re.fullmatch(r"\w{1,16}", name, re.ASCII) for name in names):
        raise InputError(f"{flag} takes pins' numbers or names between commas, not {text!r}")
    numbers = (re.fullmatch(r"(?:GP|GPIO)?(\d+)", name, re.I) for name in names)
    pins = tuple(int(n[1]) if n else name for n, name in zip(numbers, names, strict=True))
    if len(set(pins)) < len(pins):
        raise InputError(f"{flag} {text} names a pin twice")
    return pins


def capture(
    rate: Annotated[int, option("Samples a second, of each channel.", "HZ")],
    seconds: Annotated[float, option("How long to record.", "S")],
    out: Annotated[Path, option("A .csv or .wav file.", "FILE")],
    adc: Annotated[
        str | None,
        option("ADC pins: the references first, and last the signal to clean.", "PIN,..."),
    ] = None,
    i2s: Annotated[
        str | None, option("The pins of I2S microphones; left is x and right is d.", "SCK,WS,SD")
    ] = None,
    mono: Annotated[bool, option("With --i2s: the left microphone alone.", None, "--mono")] = False,
    gain: Annotated[
        float | None, option("With --i2s: a factor on the 24 bits, before they become 16.", "G")
    ] = None,
    target: Annotated[
        str,
        option("auto (the one USB serial port), a serial port, a pyserial URL or pico-sim.", "T"),
    ] = "auto",
    build: options.Build = None,
    as_json: options.AsJson = False,
) -> None:
    """Record a board's ADC pins or I2S microphones, for `run` and `tune`."""
    from ...device.capture import Source
    from ...device.capture import capture as record
    from ...device.targets import open_target
    from ...recordings import captured
    from ..remarks import channel_faults

    if (adc is None) == (i2s is None):
        raise InputError("give either --adc PIN,... or --i2s SCK,WS,SD")
    pins = _pins("--adc", adc) if adc is not None else _pins("--i2s", i2s or "")
    if i2s and len(pins) != 3:
        raise InputError(f"--i2s takes three pins, SCK,WS,SD, not {i2s!r}")
    if adc and (mono or gain is not None):
        raise InputError("--mono and --gain go with --i2s")
    if gain is not None and not 1 / 256 <= gain <= 256:
        raise InputError(f"--gain must be from 1/256 to 256, not {gain:g}")
    if not 1 <= rate <= 500_000:
        raise InputError(f"--rate must be from 1 to 500,000, not {rate}")
    source = Source(pins, rate, bool(i2s), mono, round(256 * (gain or 1)))
    most = _MOST_VALUES // source.channels
    if not 2 <= seconds * rate <= most:
        raise InputError(f"--seconds must be from {2 / rate:g} to {most / rate:g} at this rate")
    check_outputs([out], [])
    captured.check_name(out, source.channels)

    count = round(seconds * rate)
    with (
        open_target(target, build) as device,
        progress_bar("Capturing", count * source.channels) as advance,
    ):
        rows = record(device, source, count, advance)
    captured.write_captured(out, rows, rate)

    places = ["left", "right"] if i2s else [f"pin {pin}" for pin in pins]
    channels = dict(zip(captured.roles(source.channels), places, strict=False))
    notes = channel_faults(list(channels), rows)
    result = {"samples": count, "rate": rate, "channels": channels, "notes": notes}
    listing = ", ".join(f"{role} is {place}" for role, place in channels.items())
    lines = [
        printing.device_line(device.identity()),
        f"Wrote {count:,} samples at {rate:,} a second to {out}, with none lost: {listing}.",
    ]
    options.finish(result | {"device": device.identity()}, as_json, "\n".join([*lines, *notes]))
