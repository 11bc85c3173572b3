"""Takes the place of rp2040py's inner loop, and gives all that it can to the compiled core."""

import time
from typing import Any

from rp2040py import simulator as rp2040py_simulator
from rp2040py.execute_batch import execute_batch

from .core import CompiledCore

_CYCLE_NS = 8
_BATCH_NS = 1_000_000  # of the Pico's time, between looks at the host's port


def _run_batch(simulator: Any, fast: CompiledCore) -> None:
    """Every alarm falls after the same instruction as it does in rp2040py's loop."""
    chip, clock = simulator.rp2040, simulator.clock
    core, (pio_0, pio_1) = chip.core, chip.pio
    end_ns = clock.nanos + _BATCH_NS
    while (free_ns := end_ns - clock.nanos) > 0 and not simulator.stopped:
        if not (pio_0.stopped and pio_1.stopped):  # they move with every instruction
            execute_batch(simulator, 1)
            return
        if clock.has_scheduled_alarm:
            free_ns = min(free_ns, clock.nanos_to_next_alarm)
        if core.waiting:
            clock.tick(free_ns)
            continue
        if not core.interrupts_updated:
            spent_ns = fast.run(free_ns / _CYCLE_NS) * _CYCLE_NS
            if spent_ns:
                clock.tick(spent_ns)
                if spent_ns >= free_ns:
                    continue
        clock.tick(core.execute_instruction() * _CYCLE_NS)


def take_over(chip: Any) -> None:
    """For the one Pico that this process will run."""
    fast = CompiledCore(chip)

    def run_batch(simulator: Any, _: int) -> None:
        began_s, began_ns = time.perf_counter(), simulator.clock.nanos
        _run_batch(simulator, fast)
        # No faster than a real Pico, whose time-outs would run out before the host's turn.
        ahead_s = (simulator.clock.nanos - began_ns) / 1e9 - (time.perf_counter() - began_s)
        if ahead_s > 0:
            time.sleep(ahead_s)

    rp2040py_simulator.execute_batch = run_batch  # type: ignore[attr-defined, assignment]
