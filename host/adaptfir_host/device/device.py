"""A device that runs blocks for the host: adaptfir's filters, and users' own."""

import contextlib
import json
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.package import identity
from ..compiler.platforms import Platform
from ..compiler.single_file import BuiltFile, build_file
from ..errors import AdaptfirError, DeviceError, InputError, LinkError
from ..models.model import State
from ..models.own import OwnBlock
from ..models.spec import FilterSpec
from ..progress import Progress
from ..vectors import Floats, Samples, as_samples
from . import link
from .agent import Agent, Raised
from .feeding import Feeder, packed, unpacked
from .repl import Repl
from .side_line import SideLine

Block = FilterSpec | OwnBlock

_OBJECTIONS = ("ValueError", "TypeError", "MemoryError", "AttributeError")
_FILE_PIECE = 1024
_FIELD_SIZES = struct.Struct("<BI")
_ITEMS = {size: np.dtype(f"<i{size}") for size in (1, 2, 4)}


@dataclass
class Connection:
    """What opening a target gives."""

    repl: Repl
    platform: Platform
    build: str
    install: Callable[[], None] | None = None  # if it does not have this release's firmware yet
    side_line: SideLine | None = None


def block_inputs(block: Block, x: ArrayLike | None, d: ArrayLike) -> tuple[Samples, ...]:
    """x and d, or d alone, as the block takes them."""
    if not isinstance(block, Block):
        raise InputError(
            'a filter is named by a FilterSpec, such as FilterSpec("nlms", 32), or by an OwnBlock;'
            f" not by {block!r}"
        )
    needs_x = block.model.inputs == 2 if isinstance(block, FilterSpec) else x is not None
    ds = as_samples(d, "d")
    if not needs_x:
        return (ds,)
    if x is None:
        raise InputError(f"{block.code()} needs x")
    xs = as_samples(x, "x")
    if len(xs) != len(ds):
        raise InputError(
            f"x and d must be of one length; they have {len(xs)} and {len(ds)} samples"
        )
    return xs, ds


class Device:
    """Made by `open_target`. It holds one block at a time."""

    def __init__(self, name: str, connection: Connection, wanted: str | None, owned: bool) -> None:
        self.name = name
        self.platform = connection.platform
        self.build = connection.build  # of adaptfir's firmware
        self.own: BuiltFile | None = None  # how the current block was built, if it is a user's
        self.restarts = 0  # to free RAM
        self._kinds_made: set[str] = set()
        self._repl = connection.repl
        self._install = connection.install
        self._side_line = connection.side_line
        self._wanted_build = wanted
        self._owned = owned  # a process of ours, on a line that loses nothing
        self._running: Agent | None = None
        self._block: Block | None = None
        self._inputs = 0
        self._held: list[bytes] = []
        self._feeding: Feeder | None = None
        self._built: dict[object, BuiltFile] = {}

    def identity(self) -> dict[str, str]:
        return {
            "target": self.name,
            "platform": self.platform.name,
            "architecture": self.platform.architecture,
            "micropython": self.platform.version_text,
            "build": self.own.build if self.own else self.build,
            "firmware": identity(),
        }

    @property
    def is_quick(self) -> bool:
        """Whether time on its link costs next to nothing."""
        return self._owned and self.platform.is_unix

    @property
    def usable(self) -> bool:
        return self._running is None or self._running.link.in_step

    @property
    def resent_frames(self) -> int:
        return self._agent.link.resent

    # Making a block

    def create(self, block: Block, build: str | None = None) -> None:
        """A block of your own can have another `build` than the target was opened with."""
        block_inputs(block, [], [])
        self._block = self.own = self._feeding = None
        if isinstance(block, OwnBlock):
            self._create_own(block, build)
        else:
            self.need_firmware()
            self._create_filter(block)
        self._block = block

    def _create_filter(self, spec: FilterSpec) -> None:
        """The code of earlier filters stays in a board's RAM, until a soft reset frees it."""
        crowded = self._kinds_made - {spec.name} and self.platform.can_restart
        self._kinds_made.add(spec.name)
        try:
            self.call("create", spec.model.recipe(), refusal=spec.code())
        except InputError as refusal:
            cause = refusal.__context__
            if not (crowded and isinstance(cause, Raised) and cause.kind == "MemoryError"):
                raise
            with self.prompt() as repl:
                repl.soft_reset()
            self._kinds_made.clear()
            self.restarts += 1
            self._create_filter(spec)

    def built(self, block: OwnBlock, build: str | None = None) -> BuiltFile:
        key = block.file, block.source, build or self._wanted_build
        if key not in self._built:
            self._built[key] = build_file(*key, self.platform)
        return self._built[key]

    def _create_own(self, block: OwnBlock, build: str | None) -> None:
        built = self.built(block, build)
        if block.uses_adaptfir:
            self.need_firmware()
        files = {"_own.py": built.text.encode(), **built.files}
        self.call("make_room", list(files))
        try:
            for name, content in files.items():
                self._put_file(name, content)
            self.call("create_own", block.expression)
        except Raised as error:
            doing = block.expression if "<string>" in error.traceback else "loading it"
            raise InputError(_own_failure(block, error, doing)) from None
        self.own = built

    def _put_file(self, name: str, content: bytes) -> None:
        """Into the device's RAM, until it has been used."""
        for at in range(0, len(content) or 1, _FILE_PIECE):
            self._agent.call(["write", name, at, len(content)], content[at : at + _FILE_PIECE])

    def need_firmware(self) -> None:
        """Installs adaptfir on a board that has none, and refuses one that has another."""
        if self._install:
            with self.prompt():
                self._install()
            self._install = None

    # Filtering

    def run(self, block: Block, x: ArrayLike | None, d: ArrayLike) -> Samples:
        """The output of a new block on 16-bit vectors. One with a single input takes None for x."""
        self.create(block)
        return self.process(x, d)

    def process(
        self,
        x: ArrayLike | None,
        d: ArrayLike,
        block: int = link.PAYLOAD_BYTES,
        progress: Progress | None = None,
    ) -> Samples:
        """Feeds the current block more samples, in calls of at most `block` and at most a frame."""
        if block < 1:
            raise InputError("a block has at least 1 sample")
        inputs = self._take(x, d)
        with self._blaming_own_code():
            return self._feeder.process(inputs, block, progress)

    def step(self, x: ArrayLike | None, d: ArrayLike) -> Samples:
        """As `process`, through a call of `step` for each sample."""
        inputs = self._take(x, d)
        with self._blaming_own_code():
            return self._feeder.step(inputs)

    def process_at_once(
        self, x: ArrayLike | None, d: ArrayLike, in_place: bool = False, expected_s: float = 0
    ) -> Samples:
        """As `process`, in one call on the device."""
        samples = packed(self._take(x, d))
        with self._blaming_own_code():
            return unpacked(self._agent.call(["process", in_place], samples, 2 * expected_s))

    def _current(self) -> Block:
        if self._block is None:
            raise InputError("create a filter first")
        return self._block

    def _take(self, x: ArrayLike | None, d: ArrayLike) -> tuple[Samples, ...]:
        inputs = block_inputs(self._current(), x, d)
        self.expect_inputs(len(inputs))
        return inputs

    def expect_inputs(self, count: int) -> None:
        if count != self._inputs:
            self.call("inputs", count)
            self._inputs = count

    @property
    def _feeder(self) -> Feeder:
        if self._feeding is None:
            slowest_s = (
                self._block.model.slowest_sample_s if isinstance(self._block, FilterSpec) else 0
            )
            self._feeding = Feeder(self._agent, self.is_quick, slowest_s)
        return self._feeding

    @contextlib.contextmanager
    def _blaming_own_code(self) -> Iterator[None]:
        try:
            yield
        except (Raised, link.SilenceError) as error:
            if not isinstance(self._block, OwnBlock):
                raise
            doing = f"process({'x, d, e' if self._inputs == 2 else 'd, e'})"
            if isinstance(error, link.SilenceError):
                raise LinkError(f"{self._block.file}: {doing} has not returned; {error}") from None
            raise DeviceError(_own_failure(self._block, error, doing)) from None

    # Looking inside

    def get(self, name: str) -> Any:
        """An attribute of the block, such as `step_q24` or `cost`."""
        block = self._current()
        path = block.model.attribute_path(name) if isinstance(block, FilterSpec) else [name]
        return self.call("get", *path, refusal=name)

    def set(self, name: str, value: ArrayLike) -> None:
        self.call("set", name, np.asarray(value).tolist(), refusal=name)

    @property
    def weights(self) -> Floats:
        """A filter's weights as real numbers, before its `shift`, newest tap first."""
        block = self._current()
        unit = block.model.weight_unit if isinstance(block, FilterSpec) else 1
        weights: Floats = np.array(self.get("weights")) * unit
        return weights

    def settings(self) -> State:
        return self._fields(False, [])

    def state(self, names: Sequence[str] = ()) -> State:
        """What the filter has learned, by name; all of it unless names are given."""
        return self._fields(True, names)

    def _fields(self, learned: bool, names: Sequence[str]) -> State:
        """They come as they are saved; see docs/formats.md."""
        content, at, fields = self._agent.call(["fields", int(learned), names]), 0, {}
        try:
            while at < len(content):
                sizes_at = at + 1 + content[at]
                item_bytes, count = _FIELD_SIZES.unpack_from(content, sizes_at)
                items_at = sizes_at + _FIELD_SIZES.size
                items = np.frombuffer(content, _ITEMS[item_bytes], count, items_at)
                fields[content[at + 1 : sizes_at].decode()] = items.astype(np.float64)
                at = items_at + items.nbytes
        except (struct.error, KeyError, ValueError):
            raise DeviceError("the device's state cannot be read; try `adaptfir flash`") from None
        return fields

    def saved(self) -> bytes:
        """The file that the filter's `save` writes. It is kept in RAM, as is that of `load`."""
        try:
            return self._agent.call(["save"])
        except Raised as error:
            if error.kind != "MemoryError":
                raise
            raise DeviceError(
                "the device has too little free RAM for a copy of the state"
            ) from None

    def load(self, saved: bytes) -> None:
        self._put_file("state", saved)
        self.call("load")

    def timing(self) -> tuple[int, int]:
        """Samples that the current block has processed, and the device's microseconds for them."""
        samples, microseconds = self.call("timing")
        return samples, microseconds

    def hold(self, inputs: Sequence[Samples]) -> None:
        """Leaves vectors in the device's RAM for its `time` command, unless it has them."""
        held = [packed([vector]) for vector in inputs]
        if held != self._held:
            for number, vector in enumerate(held):
                self.call("hold", number, attached=vector)
            self._held = held

    # The agent

    def call(self, *command: Any, attached: bytes = b"", refusal: str = "") -> Any:
        """Runs an agent command. With `refusal`, the device's objections count as bad input."""
        try:
            return json.loads(self._agent.call(command, attached))
        except Raised as error:
            if refusal and error.kind in _OBJECTIONS:
                raise InputError(f"{refusal}: {error.message}") from None
            raise

    @contextlib.contextmanager
    def prompt(self) -> Iterator[Repl]:
        """The raw REPL, for code of your own. The current block is lost."""
        self._stop_agent()
        yield self._repl

    def close(self) -> None:
        if not self._owned:
            with contextlib.suppress(AdaptfirError):
                self._stop_agent()

    @property
    def _agent(self) -> Agent:
        if self._running is None:
            # A board compiles the source build as it imports it.
            patience_s = self._repl.timeout_s * (5 if self.build == "source" else 1)
            installed = self._install is None
            self._running = Agent(
                self._repl, self.platform, patience_s, self._owned, installed, self._side_line
            )
        return self._running

    def _stop_agent(self) -> None:
        running, self._running = self._running, None
        self._block, self.own, self._inputs, self._held = None, None, 0, []
        if running:
            running.stop()


def _own_failure(block: OwnBlock, error: Raised, doing: str) -> str:
    """In the user's terms: their file and line, and none of the agent's."""
    # What the plain build adds to the kernels' module has names that start with _afir_ or __.
    frame = r'(?:_own\.py|_kernels_\w+\.py(?!", line \d+, in _(?:afir)?_))", line (\d+)'
    lines = re.findall(frame, error.traceback)
    where = f"{block.file}:{lines[-1]}" if lines else str(block.file)
    hint = "" if lines or not doing.startswith("process") else "; the plain build may give the line"
    return f"{where}: {doing} raised {error.kind} on the device: {error.message}{hint}"
