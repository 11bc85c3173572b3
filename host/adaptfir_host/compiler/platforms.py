"""Which builds a MicroPython can load."""

import importlib.util
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import DeviceError, InputError

MPY_VERSION, MPY_SUB_VERSION = 6, 3
OLDEST_MICROPYTHON = (1, 23)
_NEWEST_MICROPYTHON = (1, 29, 0)
BUILDS = ("native", "viper", "source", "plain")  # fastest first

# In the order of sys.implementation._mpy
ARCHITECTURES = (
    *("none", "x86", "x64", "armv6", "armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp"),
    *("xtensa", "xtensawin", "rv32imc"),
)


class Processor(NamedTuple):
    triple: str
    cpu: str
    features: str = ""
    divides: bool = True
    roomy: bool = False  # it has the RAM for widen.py, and the registers for slots.py


_CORTEX_M3 = Processor("thumbv7m-none-eabi", "cortex-m3")
# MicroPython reports an ARMv8-M core such as the Cortex-M33 as ARMv7E-M, whose code it runs.
_CORTEX_M4 = Processor("thumbv7em-none-eabi", "cortex-m4", "-fpregs")
PROCESSORS = {
    "armv6m": Processor("thumbv6m-none-eabi", "cortex-m0plus", divides=False),
    "armv7m": _CORTEX_M3,
    "armv7em": _CORTEX_M3,  # which is what MicroPython calls any Thumb-2 core with no FPU
    "armv7emsp": _CORTEX_M4,
    "armv7emdp": _CORTEX_M4,
    "rv32imc": Processor("riscv32-none-elf", "generic-rv32", "+m,+c,-relax", roomy=True),
}


def _installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


@dataclass(frozen=True)
class Platform:
    """What a MicroPython says about itself."""

    name: str  # sys.platform
    version: tuple[int, ...]
    mpy: int  # sys.implementation._mpy
    has_viper: bool

    @classmethod
    def of(cls, name: str, architecture: str) -> "Platform":
        """A current MicroPython that is not there to be asked."""
        mpy = ARCHITECTURES.index(architecture) << 10 | MPY_SUB_VERSION << 8 | MPY_VERSION
        return cls(name, _NEWEST_MICROPYTHON, mpy, has_viper=True)

    @property
    def architecture(self) -> str:
        number = self.mpy >> 10 & 15
        return ARCHITECTURES[number] if number < len(ARCHITECTURES) else "none"

    @property
    def word_bits(self) -> int:
        """Of viper's int."""
        return 64 if self.architecture == "x64" else 32

    @property
    def is_unix(self) -> bool:
        return self.name in ("linux", "darwin")

    @property
    def takes_bytecode(self) -> bool:
        return self.mpy & 0xFF == MPY_VERSION and _installed("mpy_cross")

    @property
    def can_restart(self) -> bool:
        """A soft reset ends a unix port, and unmounts the files that QEMU was given."""
        return not self.is_unix and self.name != "qemu"

    @property
    def native_is_precompiled(self) -> bool:
        """Only the firmware's own kernels then have a native build."""
        return self.architecture == "xtensawin"

    @property
    def _miscompiles_viper(self) -> bool:
        """Its own compiler stores the wrong register for `p[CONSTANT] = v`. mpy-cross does not."""
        return self.architecture.startswith("xtensa") and self.version == (1, 25, 0)

    def builds(self) -> list[str]:
        """The builds that it can run, fastest first."""
        takes_code = self.mpy & 0x3FF == MPY_SUB_VERSION << 8 | MPY_VERSION
        # An ESP8266 has too little executable memory for any kernel.
        runs_viper = self.has_viper and self.architecture != "xtensa"
        compiles = self.architecture in PROCESSORS and _installed("llvmlite")
        possible = {
            "native": takes_code and (compiles or self.native_is_precompiled),
            "viper": takes_code
            and self.takes_bytecode
            and runs_viper
            and self.architecture != "none",
            "source": runs_viper and not self._miscompiles_viper,
            "plain": True,
        }
        return [build for build in BUILDS if possible[build]]

    def choose(self, wanted: str | None) -> str:
        if self.version < OLDEST_MICROPYTHON:
            raise DeviceError(
                f"the device runs MicroPython {self.version_text}, and adaptfir needs 1.23 or"
                " later; update it from micropython.org/download"
            )
        if wanted is not None and wanted not in self.builds():
            reason = ", since MicroPython 1.25.0 miscompiles viper on Xtensa"
            raise InputError(
                f"this device ({self.name}, {self.architecture}) cannot run a build called"
                f" {wanted!r}; it can run {', '.join(self.builds())}"
                + (reason if self._miscompiles_viper else "")
            )
        return wanted or self.builds()[0]

    @property
    def version_text(self) -> str:
        return ".".join(map(str, self.version))
