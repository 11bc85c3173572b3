"""What the MicroPython of a board with a given name can load."""

import re
from typing import NamedTuple

from ..errors import InputError
from .platforms import Platform


class _Board(NamedTuple):
    port: str
    architecture: str
    other_names: str = ""  # MicroPython's own, and the chip's


_BOARDS = {
    "pico": _Board("rp2", "armv6m", "rpi-pico rp2040"),
    "pico-w": _Board("rp2", "armv6m", "rpi-pico-w"),
    "pico2": _Board("rp2", "armv7emsp", "rpi-pico2 rp2350"),
    "pico2-w": _Board("rp2", "armv7emsp", "rpi-pico2-w"),
    "pico2-riscv": _Board("rp2", "rv32imc", "rpi-pico2-riscv pico2-w-riscv rpi-pico2-w-riscv"),
    "pyboard": _Board("pyboard", "armv7emsp", "pybv10 pybv11 pyblitev10 stm32f4"),
    "pybd-sf2": _Board("pyboard", "armv7emsp", "pybd-sf3"),
    "pybd-sf6": _Board("pyboard", "armv7emdp"),
    "stm32h7": _Board("pyboard", "armv7emdp", "arduino-giga arduino-portenta-h7"),
    "nrf52840": _Board("nrf", "armv7emsp", "pca10056 pca10059 seeed-xiao-nrf52"),
    "samd21": _Board("samd", "armv6m", "adafruit-feather-m0-express adafruit-itsybitsy-m0-express"),
    "samd51": _Board(
        "samd", "armv7emsp", "adafruit-feather-m4-express adafruit-itsybitsy-m4-express"
    ),
    "teensy4": _Board("mimxrt", "armv7emdp", "teensy40 teensy41"),
    "esp32": _Board("esp32", "xtensawin", "esp32-generic"),
    "esp32-s2": _Board("esp32", "xtensawin", "esp32-generic-s2"),
    "esp32-s3": _Board("esp32", "xtensawin", "esp32-generic-s3 arduino-nano-esp32"),
    "esp32-c3": _Board("esp32", "rv32imc", "esp32-generic-c3"),
    "esp32-c6": _Board("esp32", "rv32imc", "esp32-generic-c6"),
    "esp8266": _Board("esp8266", "xtensa", "esp8266-generic"),
    "unix-x64": _Board("linux", "x64"),
}


def _bare(name: str) -> str:
    return re.sub(r"[-_. ]", "", name.lower())


def board_platform(name: str) -> Platform:
    """Case and punctuation do not matter: `Teensy 4.1` is TEENSY41."""
    for known, board in _BOARDS.items():
        if _bare(name) in map(_bare, [known, *board.other_names.split()]):
            return Platform.of(board.port, board.architecture)
    raise InputError(
        f"no board is called {name!r}; choose the one with your board's processor from"
        f" {', '.join(_BOARDS)}"
    )
