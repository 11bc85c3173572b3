"""The options that several commands share, and how a command ends."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import InputError
from ..files import replacing
from .printing import printable

if TYPE_CHECKING:
    from ..models.own import OwnBlock


def option(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


Target = Annotated[
    str | None,
    option(
        "unix (the default; pico-sim on Windows), pico-sim, qemu, auto, a serial port or a"
        " pyserial URL.",
        "T",
    ),
]
Build = Annotated[
    str | None,
    option("native, viper, source or plain; by default the fastest that loads.", "NAME"),
]
AsJson = Annotated[bool, option("Print one JSON object.", None, "--json")]
File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="Sound, a table, a log or arrays; or, with D_FILE, x alone."
    ),
]
SecondFile = Annotated[
    Path | None, typer.Argument(metavar="[D_FILE]", help="d, if it is in a file of its own.")
]
XColumns = Annotated[
    list[str] | None,
    option("The reference, or several: a column's name, or its number from 1.", "COL,...", "--x"),
]
DColumns = Annotated[list[str] | None, option("The signal to clean, or several.", "COL,...", "--d")]
Hum = Annotated[
    float | None,
    option("Mains hum to remove, with no reference: its frequency, such as 50 or 60.", "HZ"),
]
Rate = Annotated[float | None, option("Samples a second, if the file does not tell.", "HZ")]
Band = Annotated[
    str | None, option("First keep only this band, in Hz; 0 leaves a side open.", "LOW,HIGH")
]
Decimate = Annotated[int | None, option("Then keep one sample of every N, unaliased.", "N")]
Code = Annotated[Path | None, option("Write the module for a board.", "FILE.py")]
Settings = Annotated[
    list[str] | None, option("A filter setting, such as step=0.1.", "KEY=VALUE", "--set")
]
Notch = Annotated[bool, option("Remove whistles, with no reference.", None, "--notch")]
Enhance = Annotated[bool, option("Keep only the steady tones.", None, "--enhance")]
Own = Annotated[Path | None, option("A MicroPython file of your own, to run.", "FILE.py")]
Make = Annotated[
    str | None, option("With --own: what makes its block, such as LowPass(3).", "EXPRESSION")
]
Reference = Annotated[
    str | None,
    option("With --own: its float reference, a function of (x, d) or of (d).", "FILE.py:NAME"),
]


def own_block(
    own: Path | None, make: str | None, reference: str | None, tolerance: float | None = None
) -> "OwnBlock | None":
    if own is None and make is None and reference is None and tolerance is None:
        return None
    if not (own and make and reference):
        raise InputError(
            "a block of your own needs all of --own FILE.py, --make EXPRESSION and --reference"
            " FILE.py:NAME"
        )
    from ..models.own import OwnBlock, load_reference

    return OwnBlock(own, make, load_reference(reference), tolerance)


def check_code_name(code: Path | None) -> None:
    if code and (code.suffix != ".py" or code.stem == "adaptfir"):
        raise InputError(f"--code {code}: give a module's name, such as clean.py")


def write_code(code: Path | None, text: str) -> None:
    if code:
        with replacing(code) as scratch:
            scratch.write_text(text, encoding="ascii", newline="\n")


def finish(result: dict[str, Any], as_json: bool, text: str) -> None:
    print(json.dumps(result) if as_json else printable(text))
    raise typer.Exit(0 if result.get("passed", True) else 1)
