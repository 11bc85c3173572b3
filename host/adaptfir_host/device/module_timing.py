"""Times a module that has `process(x, d, e)` on the emulated Pico, as a user would call it."""

from collections.abc import Sequence
from contextlib import ExitStack

from ..compiler.source import FIRMWARE
from ..vectors import Floats
from .bench import BLOCK
from .targets import pico

_TIMEOUT_S = 120
_MOST_MICROSECONDS = 400_000  # of the Pico's time; a slower module is timed on fewer blocks
_ITEMS = {"h": "<i2", "H": "<u2", "i": "<i4"}

_TIMER = """import gc,machine
from array import array
from time import ticks_diff,ticks_us
def blocks(codes):
 made=[array(c,range(%(block)d))for c in codes]
 return made,made if len(made)>1 else made[0]if made else None
def go(process):
 (xs,x),(ds,d),(_,e)=blocks(%(x_codes)r),blocks(%(d_codes)r),blocks('h'*len(%(d_codes)r))
 inputs=[(open(str(n),'rb'),b)for n,b in enumerate(xs+ds)];spent=[];t=ticks_us
 while len(spent)<2 or sum(spent)<%(most)d:
  if not all([f.readinto(b)for f,b in inputs]):break
  t0,t1,_,t2=t(),t(),process(x,d,e),t()
  spent.append(ticks_diff(t2,t1)-ticks_diff(t1,t0))
 return spent
gc.collect();m=gc.mem_alloc()
import module
gc.collect();m=gc.mem_alloc()-m"""

Raw = tuple[str, Floats]  # an array's type code, and whole blocks of values


def time_module(text: str, xs: Sequence[Raw], ds: Sequence[Raw], warm_up: int) -> tuple[int, int]:
    """Cycles for each sample after the first `warm_up`, and the bytes of heap that it keeps."""
    files = {"module.py": text.encode()}
    for number, (code, values) in enumerate([*xs, *ds]):
        files[str(number)] = values.astype(_ITEMS[code]).tobytes()
    x_codes, d_codes = ("".join(code for code, _ in raws) for raws in (xs, ds))
    script = _TIMER % {
        "block": BLOCK,
        "x_codes": x_codes,
        "d_codes": d_codes,
        "most": _MOST_MICROSECONDS,
    }
    with ExitStack() as stack:
        repl = pico.start(stack, None, FIRMWARE, _TIMEOUT_S, files).repl
        spent, heap_bytes, clock_hz = repl.evaluate("(go(module.process),m,machine.freq())", script)
    cut_short = len(spent) * BLOCK < len(ds[0][1])
    timed = spent[len(spent) * 3 // 4 if cut_short else warm_up // BLOCK :]
    return round(sum(timed) / (len(timed) * BLOCK) * clock_hz / 1e6), heap_bytes
