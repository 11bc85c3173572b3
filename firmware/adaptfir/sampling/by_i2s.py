"""I2S microphones, with Sampler's methods. The driver drops frames in silence, so this times it."""

import sys
from time import ticks_diff, ticks_us  # type: ignore[attr-defined]

from machine import I2S, Pin

from ..convert import from_i2s
from ..shared.making import checked, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from typing import Any

_MOST_BUFFER_BYTES = 32768


class Microphones:
    """`pins` are SCK, WS and SD. `blocks` has the left channel and, if there are two, the right."""

    def __init__(
        self,
        pins: "tuple[Any, Any, Any]",
        rate_hz: int,
        block: int = 64,
        *,
        buffer_ms: int = 60,
        channels: int = 2,
        gain_q8: int = 256,
    ) -> None:
        frame_bytes = 4 * checked("channels", channels, 1, 2)
        checked("rate_hz", rate_hz, 1000, 192000)
        wanted = max(buffer_ms * rate_hz // 1000, 4 * checked("block", block, 1, 1024))
        frames = min(wanted, _MOST_BUFFER_BYTES // frame_bytes)
        self.blocks = tuple(zeros("h", block) for _ in range(channels))
        self.overruns = 0
        self._frames = bytearray(frame_bytes * block)
        self._gain_q8 = checked("gain_q8", gain_q8, 1, 65536)
        self._block_us = block * 1_000_000 // rate_hz
        self._safe_us = self._block_us * frames // block * 3 // 4
        self._backlog_us = 0
        self._read_at: int | None = None
        sck, ws, sd = map(Pin, pins)
        self._bus = I2S(
            0 if sys.platform in ("rp2", "esp32") else 1,
            sck=sck,
            ws=ws,
            sd=sd,
            mode=I2S.RX,
            bits=32,
            format=I2S.STEREO if channels == 2 else I2S.MONO,
            rate=rate_hz,
            ibuf=frames * frame_bytes,
        )

    def read(self) -> "tuple[array[int], ...]":
        began = ticks_us()
        if self._read_at is not None:
            self._backlog_us += ticks_diff(began, self._read_at)
        if self._backlog_us > self._safe_us:
            self.overruns += 1
            self._backlog_us = self._safe_us
        if self._bus.readinto(self._frames) != len(self._frames):
            raise OSError("the sampling has stopped")
        self._read_at = ticks_us()
        waited = ticks_diff(self._read_at, began)
        self._backlog_us += waited - self._block_us
        if self._backlog_us < 0 or 4 * waited > self._block_us:  # the buffer had run dry
            self._backlog_us = 0
        right = self.blocks[1] if len(self.blocks) > 1 else None
        from_i2s(self._frames, self.blocks[0], right, bits=32, gain_q8=self._gain_q8)
        return self.blocks

    def close(self) -> None:
        self._bus.deinit()
