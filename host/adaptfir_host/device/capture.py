"""Records a board's ADC pins or I2S microphones. adaptfir/recorder.py is the other side."""

import math
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..errors import DeviceError, InputError, LinkError
from ..progress import Progress
from ..vectors import Floats
from .device import Device
from .link import Link
from .repl import Repl

Pin = int | str

_PIECE, _END = 0, 1
_NUMBER = struct.Struct("<I")
_LONGEST_BLOCK = 120  # fills a frame
_BLOCKS_A_SECOND = 16  # at least, so that a slow capture still shows progress
_BUFFER_MS = 120
_LINK_MARGIN = 1.3
_MOST_ASKED_AGAIN = 40
_ATTEMPTS = 5
_TOO_DAMAGED = "the line damages too much to capture over"


@dataclass(frozen=True)
class Source:
    """ADC pins, or the SCK, WS and SD of I2S microphones."""

    pins: tuple[Pin, ...]
    rate_hz: int
    i2s: bool = False
    mono: bool = False
    gain_q8: int = 256

    @property
    def channels(self) -> int:
        return (1 if self.mono else 2) if self.i2s else len(self.pins)

    @property
    def block(self) -> int:
        return min(max(self.rate_hz // _BLOCKS_A_SECOND, 1), _LONGEST_BLOCK)

    def code(self) -> str:
        """Leaves a Capture in `c`."""
        imports, more = "from adaptfir import Sampler as S", ""
        if self.i2s:
            imports = "from adaptfir.sampling.by_i2s import Microphones as S"
            more = f",channels={self.channels},gain_q8={self.gain_q8}"
        arguments = f"{self.pins!a},{self.rate_hz},{self.block},buffer_ms={_BUFFER_MS}{more}"
        return f"from adaptfir.recorder import Capture\n{imports}\nc=Capture(lambda:S({arguments}))"


class _Recorder:
    def __init__(self, repl: Repl, source: Source) -> None:
        self._repl = repl
        self._source = source
        try:
            self.room: int = repl.evaluate("c.room()", source.code())
        except LinkError:
            raise
        except DeviceError as error:
            kind, _, cause = str(error).splitlines()[-1].partition(": ")
            what = "I2S microphones" if source.i2s else "ADC pins"
            pins = ",".join(map(str, source.pins))
            refusal = InputError if kind in ("ValueError", "TypeError") else DeviceError
            raise refusal(f"the device cannot sample the {what} {pins}: {cause or kind}") from None

    def _call(self, call: str, take: Callable[[int, bytes], object]) -> int:
        """Hands over each piece that arrives whole, and returns the call's outcome."""
        patience_s = self._repl.timeout_s + 8 * self._source.block / self._source.rate_hz
        for _ in range(_ATTEMPTS):  # only what is evaluated is safe from damage
            self._repl.evaluate("0", f"c.outcome=None;g=lambda:c.{call}")
            self._repl.start("g()")
            for frame in Link(self._repl.port, patience_s).unasked():
                if frame.status == _PIECE:
                    take(_NUMBER.unpack_from(frame.payload)[0], frame.payload[_NUMBER.size :])
                elif frame.status == _END:
                    break
            if (outcome := self._repl.evaluate("c.outcome")) is not None:
                return int(outcome)
        raise LinkError(_TOO_DAMAGED)

    def link_rate(self) -> float:
        """Samples of each channel a second, by the slower of the two ends' clocks."""
        arrivals: list[float] = []
        there_us = self._call("try_link()", lambda *_: arrivals.append(time.monotonic()))
        if len(arrivals) < 2:
            raise LinkError(_TOO_DAMAGED)
        here_s = self._source.channels * (arrivals[-1] - arrivals[0]) / (len(arrivals) - 1)
        return self._source.block / max(there_us / 1e6, here_s, 1e-6)

    def _lost(self, block: int, how: str) -> DeviceError:
        seconds = block * self._source.block / self._source.rate_hz
        return DeviceError(f"samples were lost after {seconds:.3g} s, so nothing is written: {how}")

    def record(self, blocks: int, streaming: bool, progress: Progress) -> Floats:
        source = self._source
        pieces = np.zeros((blocks * source.channels, source.block), "<i2" if source.i2s else "<u2")
        missing = np.ones(len(pieces), bool)

        def dropped() -> DeviceError:
            shorter = f"up to {_seconds(self.room, source)} s fit the board, and can be sent again"
            first = int(np.argmax(missing)) // source.channels
            return self._lost(first, f"the line dropped them; {shorter}")

        def take(number: int, content: bytes) -> None:
            if streaming and number and missing[number - 1]:
                raise dropped()
            pieces[number], missing[number] = np.frombuffer(content, pieces.dtype), False
            progress(source.block)

        if (done := self._call(f"record({blocks},{streaming})", take)) < blocks:
            shorter = "capture fewer seconds, or " * streaming
            raise self._lost(done, f"the board fell behind; {shorter}lower --rate")
        if streaming and missing.any():
            raise dropped()
        fruitless = 0
        while left := int(missing.sum()):
            wanted = np.flatnonzero(missing)[:_MOST_ASKED_AGAIN].tolist()
            self._call(f"send_kept({f'range({left})' if missing.all() else wanted})", take)
            fruitless = fruitless + 1 if missing.sum() == left else 0
            if fruitless == _ATTEMPTS:
                raise LinkError(_TOO_DAMAGED)
        by_channel = pieces.reshape(blocks, source.channels, source.block).transpose(0, 2, 1)
        return by_channel.reshape(-1, source.channels)


def _seconds(blocks: int, source: Source) -> str:
    """Rounded down, so that asking for that much works."""
    seconds = blocks * source.block / source.rate_hz
    return f"{math.floor(seconds * 100) / 100:g}" if seconds < 10 else str(math.floor(seconds))


def capture(device: Device, source: Source, count: int, progress: Progress) -> Floats:
    """A row for each sample. What fits is kept on the board, where the line cannot lose it."""
    device.need_firmware()
    with device.prompt() as repl:
        recorder = _Recorder(repl, source)
        blocks = math.ceil(count / source.block)
        streaming = blocks > recorder.room
        if streaming and (rate := recorder.link_rate() / _LINK_MARGIN) < source.rate_hz:
            raise InputError(
                f"only {_seconds(recorder.room, source)} seconds would fit the board's memory, and"
                f" its link can stream only {rate:,.0f} samples a second of each channel; lower"
                " --seconds or --rate"
            )
        return recorder.record(blocks, streaming, progress)[:count]
