"""The emulated Pico's compiled core does what rp2040py's own does, and in as many cycles."""

import random
from array import array

import pytest
from rp2040py.rp2040 import RP2040

from adaptfir_host import open_target
from adaptfir_host.models.signals import identification

pytest.importorskip("numba")

RAM, FLASH, SIO = 0x20000000, 0x10000000, 0xD0000000
SPAN = 2048  # bytes of each memory that hold random values
EDGES = [0, 1, 2, 4, 31, 32, 33, 255, 256, 2**31 - 1, 2**31, 2**32 - 1, 0xFFFFFFF9]
ENDS = [2**14, FLASH, FLASH + 2**24, RAM, RAM + 264 * 1024]
SIO_OFFSETS = [0, *range(0x60, 0x7C, 4), 0x100, 0x104, 0x17C, 0x180]
SIO_STATE = ["spin_lock", "div_dividend", "div_divisor", "div_quotient", "div_remainder", "div_csr"]
LDR_R0_R1, STR_R0_R1, CPSIE, MSR_R0 = 0x6808, 0x6008, 0xB662, (0xF380, 0x8810)


class Pair:
    """One chip with each core."""

    def __init__(self):
        from adaptfir_host.device.emulator.core import CompiledCore

        self.rng = random.Random(0)
        self.chips = ours, _ = RP2040(), RP2040()
        self.compiled = CompiledCore(ours)
        noise = self.rng.randbytes(SPAN)
        for chip in self.chips:
            chip.sram[:SPAN] = chip.flash[:SPAN] = chip.bootrom.cast("B")[:SPAN] = noise

    def value(self):
        rng = self.rng
        kind = rng.randrange(6)
        if kind < 3:
            place = rng.choice([0, FLASH, RAM, RAM]) + rng.randrange(64, SPAN // 2)
            return place & ~3 if kind else place
        if kind == 3:
            return rng.choice(ENDS) + 4 * rng.randrange(-9, 3)
        return rng.choice(EDGES) if kind == 4 else rng.getrandbits(32)

    def state(self, chip):
        core = chip.core
        sio = [int(getattr(chip.sio, name)) % 2**32 for name in SIO_STATE]
        ram = bytes(chip.sram[:SPAN]), bytes(chip.sram[-64:])
        return bytes(core.registers), core.apsr, core.pm, sio, ram

    def step(self, first, second=0, low=(), masked=None):
        """Whether the compiled core took the instruction."""
        rng = self.rng
        registers = array("I", [*low, *rng.choices([self.value() for _ in range(4)], k=15)][:15])
        registers[13] &= ~3
        pc = RAM + 2 * SPAN + rng.randrange(4)
        registers.append(pc)
        apsr, masked = rng.getrandbits(4) << 28, masked or rng.getrandbits(1)
        for chip in self.chips:
            memoryview(chip.core.registers)[:] = registers
            chip.core.apsr, chip.core.pm, chip.core.interrupts_updated = apsr, masked, False
            chip.write_uint16(pc & ~1, first)
            chip.write_uint16((pc & ~1) + 2, second)
        ours, theirs = self.chips
        if cycles := self.compiled.run(1):
            assert cycles == theirs.core.execute_instruction(), hex(first)
        assert self.state(ours) == self.state(theirs), (hex(first), hex(second), registers)
        return bool(cycles)


@pytest.fixture
def pair():
    return Pair()


def test_every_opcode(pair):
    taken = sum(pair.step(first, pair.rng.getrandbits(16)) for first in range(2**16))
    assert taken > 2**15


def test_arithmetic_at_its_edges(pair):
    for kind in range(16):
        for low in [(a, b) for a in EDGES for b in EDGES] * 3:
            assert pair.step(0x4000 | kind << 6 | 1 << 3, low=low)


def test_barriers_and_primask(pair):
    for first, second in [(0xF3BF, 0x8F4F), (0xF3BF, 0x8F5F), (0xF3BF, 0x8F6F), (0xF3EF, 0x8310)]:
        assert all(pair.step(first, second) for _ in range(10))
    assert all(pair.step(*MSR_R0) and pair.step(CPSIE) for _ in range(20))


@pytest.mark.parametrize("kind", ["interrupts", "pend_sv", "svcall", "systick"])
def test_a_waiting_interrupt_is_left_to_rp2040py(pair, kind):
    pair.chips[0].core.enabled_interrupts = 1
    setattr(pair.chips[0].core, f"pending_{kind}", 1)
    assert not pair.step(CPSIE, masked=True)
    assert not pair.step(*MSR_R0, low=[0], masked=True)


def test_the_divider_and_the_spin_locks(pair):
    taken = 0
    for _ in range(5000):
        low = pair.value(), SIO + pair.rng.choice(SIO_OFFSETS)
        taken += pair.step(pair.rng.choice([LDR_R0_R1, STR_R0_R1]), low=low)
    assert taken > 2500


def test_either_core_times_a_filter_alike(pico_image, monkeypatch):
    x, d = (array("h", vector.tolist()) for vector in identification(1, 64, 8))
    script = f"""from array import array
from time import ticks_diff, ticks_us
from adaptfir import NLMS
f, x, d, e = NLMS(32), {x}, {d}, {d}
def run():
    began = ticks_us()
    for _ in range(12):
        f.process(x, d, e)
    return ticks_diff(ticks_us(), began), list(e)"""
    found = []
    for core in ("compiled", "rp2040py"):
        monkeypatch.setenv("ADAPTFIR_PICO_CORE", core)
        with open_target("pico-sim") as device, device.prompt() as repl:
            found.append(repl.evaluate("run()", script))
    (our_us, our_e), (their_us, their_e) = found
    assert our_e == their_e
    assert our_us == pytest.approx(their_us, abs=1)  # the clock counts whole microseconds


def test_pio_runs_though_only_rp2040pys_loop_moves_it(pico_image):
    script = """import rp2
@rp2.asm_pio()
def echo():
 pull();mov(isr,osr);push()
machine=rp2.StateMachine(0,echo);machine.active(1);machine.put(42)
echoed=machine.get();machine.active(0)"""
    with open_target("pico-sim") as device, device.prompt() as repl:
        assert repl.evaluate("echoed", script) == 42
