"""Builds the benchmark's baselines from CMSIS-DSP's source package, and times them on a Pico."""

import base64
import functools
import io
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from elftools.elf.elffile import ELFFile

import xtensa_image
from adaptfir_host.compiler.xtensa import llvm_program
from adaptfir_host.device.bench import standard_vectors
from adaptfir_host.device.repl import Repl
from adaptfir_host.files import cache_dir
from build_images import source_tree

CMSIS_VERSION = "1.10.3"
CMSIS = ("arm_lms_q15", "arm_lms_norm_q15")
KINDS = {"arm_lms_q15": 0, "arm_lms_norm_q15": 1, "float32 RLS in C": 2}
_IMAGE_BYTES = 48 * 1024
_LAYOUT = """SECTIONS {
    . = %d;
    .text : { KEEP(*(.entry)) *(.text* .*data*) }
    .bss : { *(.*bss*) }
}"""

_CALLER = """import binascii
@micropython.asm_thumb
def call(r0,r1,r2,r3):
 mov(r4,0)
%s data(2,0x47a0)"""
_TIMER = """import time
from array import array
x=array('h',%r);d=array('h',%r)
def cycles(run,block,count):
 e=array('h',range(block));t=time.ticks_us;total=0
 for at in range(0,2*count,block):
  a=x[at:at+block];b=d[at:at+block]
  t0,t1,_,t2=t(),t(),run(a,b,e,block),t()
  total+=(at>=count)*(t2-2*t1+t0)
 return total*125//count
def float_lms(taps):
 w=[0.0]*taps;u=[0.0]*taps;step=1/taps
 def run(x,d,e,count):
  for k in range(count):
   u.pop();u.insert(0,x[k]/32768);y=0.0
   for i in range(taps):y+=w[i]*u[i]
   error=d[k]/32768-y;gain=step*error
   for i in range(taps):w[i]+=gain*u[i]
   e[k]=int(error*32767)
 return run"""


def cmsis_source() -> Path:
    folder = cache_dir("cmsis")
    tree = folder / f"cmsisdsp-{CMSIS_VERSION}"
    if not tree.exists():
        download = ["download", "-q", "--no-deps", "--no-binary", "cmsisdsp", "-d", str(folder)]
        subprocess.run(
            [sys.executable, "-m", "pip", *download, f"cmsisdsp=={CMSIS_VERSION}"], check=True
        )
        with tarfile.open(f"{tree}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    return tree


def peer(name: str) -> str:
    return CMSIS["nlms" in name]


def _by_gcc(cpu: str, sources: list[Path], options: list[str], folder: Path) -> None:
    options = [*options, f"-mcpu={cpu}", "-mthumb", f"-I{source_tree() / 'lib/cmsis/inc'}"]
    options += ["-nostartfiles", "-Wl,--gc-sections,-eentry", "-Tlayout", "-oelf"]
    command: list[str | Path] = ["arm-none-eabi-gcc", *options, *sources]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def _by_clang(cpu: str, sources: list[Path], options: list[str], folder: Path) -> None:
    """The kernels' own LLVM and instruction set, and CMSIS-DSP's C in place of Arm's intrinsics."""
    sources = [*sources, source_tree() / "shared/libc/string0.c"]
    options = [*options, "-c", "-D__GNUC_PYTHON__", "-DWITHOUT_RLS", *xtensa_image.C_LIBRARY]
    options += xtensa_image.TARGET if cpu == "xtensa" else ["--target=riscv32", f"-march={cpu}"]
    for source in sources:
        own = ["-fno-builtin"] * (source == sources[-1])  # or memset would call itself
        llvm_program("clang", *options, *own, str(source), f"-o{folder / source.stem}.o")
    objects = sorted(folder.glob("*.o"))
    linking = ["--gc-sections", "-eentry", f"-T{folder / 'layout'}"]
    if cpu == "xtensa":
        program = xtensa_image.whole_program(objects, "entry")
        (folder / "elf").write_bytes(xtensa_image.link([program], *linking))
    else:
        linker = ["riscv64-unknown-elf-ld", "-melf32lriscv", "--no-warn-rwx-segments"]
        subprocess.run([*linker, *linking, *map(str, objects), "-oelf"], cwd=folder, check=True)


@functools.cache
def image(cpu: str, unrolled: bool, address: int) -> bytes:
    """Code that runs at this address, built with -O3, for a Cortex-M, `rv32imc` or `xtensa`."""
    tree = cmsis_source()
    filters = [f"arm_lms{norm}{init}_q15.c" for norm in ("", "_norm") for init in ("", "_init")]
    sources = [Path(__file__).with_suffix(".c"), tree / "Source/CommonTables/arm_common_tables.c"]
    sources += [tree / "Source/FilteringFunctions" / name for name in filters]
    options = ["-O3", "-fdata-sections", f"-I{tree / 'Include'}", f"-I{tree / 'PrivateInclude'}"]
    options += ["-DARM_MATH_LOOPUNROLL"] * unrolled
    return linked(cpu, sources, options, address)


def linked(cpu: str, sources: list[Path], options: list[str], address: int) -> bytes:
    build = _by_gcc if cpu.startswith("cortex") else _by_clang
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "layout").write_text(_LAYOUT % address)
        build(cpu, sources, options, folder)
        text = ELFFile(io.BytesIO((folder / "elf").read_bytes())).get_section_by_name(".text")
        assert text is not None
        return bytes(text.data())


def load(repl: Repl, size: int, image_at: Callable[[int], bytes]) -> None:
    """Puts code into a Pico's heap, at its raw REPL. `call` then enters it."""
    repl.soft_reset()
    address = repl.evaluate("uctypes.addressof(code)", f"import uctypes;code=bytearray({size})")
    # Loads the image's address into r4, byte by byte, for the `blx r4` that follows.
    steps = "".join(
        f" lsl(r4,r4,8)\n add(r4,{byte})\n" for byte in (address | 1).to_bytes(4, "big")
    )
    repl.evaluate("0", _CALLER % steps)
    content = image_at(address)
    for at in range(0, len(content), 768):
        piece = content[at : at + 768]
        repl.evaluate(
            "0", f"code[{at}:{at + len(piece)}]=binascii.a2b_base64({base64.b64encode(piece)!r})"
        )


class Baselines:
    """One build of the baselines, on a Pico."""

    def __init__(self, repl: Repl, unrolled: bool) -> None:
        self._repl = repl
        load(repl, _IMAGE_BYTES, functools.partial(image, "cortex-m0plus", unrolled))
        x, d = (vector[:512].astype("<i2").tobytes() for vector in standard_vectors())
        repl.evaluate("0", _TIMER % (x, d))

    def cycles(self, name: str, taps: int, block: int) -> int:
        if name not in KINDS:
            return int(self._repl.evaluate(f"cycles(float_lms({taps}),4,4)"))
        count = 4 if "RLS" in name else max(block, 64)
        return int(
            self._repl.evaluate(
                f"cycles(call,{min(block, count)},{count})", f"call(0,{KINDS[name]},0,{taps})"
            )
        )
