"""A device that runs filters for the host."""

import contextlib
import itertools
import json
import struct
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import link
from .build.package import identity
from .build.platforms import Platform
from .errors import AdaptfirError, DeviceError, InputError, LinkError
from .repl import Repl
from .spec import FilterSpec
from .vectors import Floats, Samples, as_samples

Progress = Callable[[int], object]  # told how many more samples are done

FRAME_SAMPLES = link.PAYLOAD_BYTES // 4
_STATE_PIECE = 512  # items


class Device:
    """Made by `open_target`. It holds one filter at a time."""

    def __init__(self, repl: Repl, name: str, platform: Platform, build: str, owned: bool) -> None:
        self.name = name
        self.platform = platform
        self.build = build
        self._repl = repl
        self._owned = owned  # a process of ours, on a line that loses nothing
        self._frame_samples = 1
        self._spec: FilterSpec | None = None
        self._start_agent()

    def identity(self) -> dict[str, str]:
        return {
            "target": self.name,
            "platform": self.platform.name,
            "architecture": self.platform.architecture,
            "micropython": self.platform.version_text,
            "build": self.build,
            "firmware": identity(),
        }

    @property
    def usable(self) -> bool:
        return self._link.in_step

    @property
    def resent_frames(self) -> int:
        return self._link.resent

    def run(self, spec: FilterSpec, x: ArrayLike | None, d: ArrayLike) -> Samples:
        """The error of a new filter on 16-bit vectors. A hum canceller takes None for x."""
        self.create(spec)
        return self.process(x, d)

    def create(self, spec: FilterSpec) -> None:
        self._frame_samples = 1
        self._spec = None
        if not isinstance(spec, FilterSpec):
            raise InputError(
                f'a filter is named by a FilterSpec, such as FilterSpec("nlms", 32), not {spec!r}'
            )
        try:
            self.call("create", *spec.constructor(), refusal=spec.code())
        except InputError as error:
            raise InputError(spec.in_own_units(str(error))) from None
        self._spec = spec

    def process(
        self,
        x: ArrayLike | None,
        d: ArrayLike,
        block: int = FRAME_SAMPLES,
        progress: Progress | None = None,
    ) -> Samples:
        """Feeds the current filter more samples, at most `block` in each call on the device."""
        if self._spec is None:
            raise InputError("create a filter first")
        if (x is None and self._spec.name != "hum") or block < 1:
            raise InputError("this filter needs x, and a block of at least 1")
        ds = as_samples(d, "d").astype("<i2", copy=False)
        xs = ds if x is None else as_samples(x, "x").astype("<i2", copy=False)
        if len(xs) != len(ds):
            raise InputError(f"x has {len(xs)} samples and d has {len(ds)}")

        def requests() -> Iterator[tuple[int, bytes]]:
            at = 0
            while at < len(ds):
                end = at + min(self._frame_samples, block)
                yield link.SAMPLES, xs[at:end].tobytes() + ds[at:end].tobytes()
                at = end

        errors = bytearray()
        reported, last = 0, time.monotonic()
        for payload in self._exchange(requests()):
            errors += payload
            # Frames stay short while the filter is so slow that a full one could time out.
            last, earlier = time.monotonic(), last
            if last - earlier < 0.3:
                self._frame_samples = min(self._frame_samples + 1, FRAME_SAMPLES)
            elif last - earlier > 1:
                self._frame_samples = max(self._frame_samples // 2, 1)
            if progress and (len(errors) - reported >= 512 or len(errors) == 2 * len(ds)):
                progress((len(errors) - reported) // 2)
                reported = len(errors)
        return np.frombuffer(errors, "<i2").astype(np.int16, copy=False)

    def get(self, name: str) -> Any:
        """An attribute of the filter, such as `step_q24` or `cost`."""
        if self._spec is None:
            raise InputError("create a filter first")
        return self.call("get", name, refusal=name)

    def set(self, name: str, value: int | list[int]) -> None:
        self.call("set", name, value, refusal=name)

    @property
    def weights(self) -> Floats:
        """A filter's weights as real numbers, before its `shift`, newest tap first."""
        return np.array([weight / 8192 for weight in self.get("weights")])

    def state(self, most: int = 2**30) -> list[Floats]:
        """The filter's raw arrays, or the first `most` items of each."""
        arrays = []
        for number, size in enumerate(self.call("state_sizes")):
            count = min(size, most)
            commands = (
                ["state", number, at, min(_STATE_PIECE, count - at)]
                for at in range(0, count, _STATE_PIECE)
            )
            raw = b"".join(self._call_raw(command, "") for command in commands)
            arrays.append(
                np.frombuffer(raw, "<i2" if len(raw) == 2 * count else "<i4").astype(np.int64)
            )
        return arrays

    def timing(self) -> tuple[int, int]:
        """Samples that the current filter has processed, and the device's microseconds for them."""
        samples, microseconds = self.call("timing")
        return samples, microseconds

    def call(self, *command: Any, refusal: str = "") -> Any:
        """Runs an agent command. With `refusal`, the device's objections count as bad input."""
        return json.loads(self._call_raw(list(command), refusal))

    @contextlib.contextmanager
    def prompt(self) -> Iterator[Repl]:
        """The raw REPL, for code of your own. The current filter is lost."""
        self._stop_agent()
        self._spec = None
        try:
            yield self._repl
        finally:
            self._start_agent()

    def close(self) -> None:
        if not self._owned:
            with contextlib.suppress(AdaptfirError):
                self._stop_agent()

    def _start_agent(self) -> None:
        # A board compiles the source build as it imports it.
        patience_s = self._repl.timeout_s * (5 if self.build == "source" else 1)
        for _ in range(3):
            self._repl.start(f"import adaptfir.agent as a;a.serve({int(self._owned)})")
            self._link = link.Link(self._repl.port, patience_s)
            if self._link.wait_for_agent():
                return
            if not self._link.text:
                raise LinkError("the device stopped answering as its agent started")
        raise DeviceError(
            f"the agent does not start; try `adaptfir flash`\n{self._link.traceback()}"
        )

    def _stop_agent(self) -> None:
        if self._link.in_step:
            self._link.send_and_forget(link.CALL, b'["quit"]')

    def _exchange(
        self, requests: Iterable[tuple[int, bytes]], refusal: str = ""
    ) -> Iterator[bytes]:
        failed = False
        until_failure = itertools.takewhile(lambda _: not failed, requests)
        for reply in self._link.exchange(until_failure):
            failed = failed or reply.status == link.FAILED
            if not failed:
                yield reply.payload
        if failed:
            kind, message, traceback = self.call("failure")
            if refusal and kind in ("ValueError", "TypeError", "MemoryError", "AttributeError"):
                raise InputError(f"{refusal}: {message}")
            raise DeviceError(f"the device raised an exception:\n{traceback.strip()}")

    def _call_raw(self, command: list[Any], refusal: str) -> bytes:
        text = json.dumps(command, separators=(",", ":")).encode()
        *parts, last = (
            text[at : at + link.PAYLOAD_BYTES] for at in range(0, len(text), link.PAYLOAD_BYTES)
        )
        first = b"".join(
            self._exchange([*((link.PUT, part) for part in parts), (link.CALL, last)], refusal)
        )
        more = (struct.unpack_from("<H", first)[0] - 1) // link.RESULT_PIECE
        return first[2:] + b"".join(self._exchange([(link.GET, b"")] * more))
