"""Times everything on the emulated Pico beside its peers, and rewrites docs/speed.md's tables,
its chart, and the cost table that `adaptfir tune` reads. It takes a few minutes.

With --check it fails if a recorded cycle count has become more than 5% worse.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import baselines
import instructions
import speex
from adaptfir_host import Device, FilterSpec, open_target
from adaptfir_host.analysis.costs import COSTS_FILE
from adaptfir_host.app import plots
from adaptfir_host.device.bench import BLOCK, STEP, Bench, batched, standard_rows, standard_vectors
from adaptfir_host.device.module_timing import time_module
from adaptfir_host.device.repl import Repl
from adaptfir_host.models.model import filter_models
from adaptfir_host.models.sections import BandPassModel, DecimatorModel
from adaptfir_host.models.signals import identification
from adaptfir_host.vectors import quantise
from baselines import CMSIS, peer
from pages import DOCS, fill

FILTERS = {name: model.class_name for name, model in filter_models().items()}
GRADIENT_FILTERS = [name for name, model in filter_models().items() if model.kernel == "gradient"]
VIPER_FILE = Path(__file__).with_name("viper_cycles.json")
LENGTHS = (8, 13, 32, 45, 128, 512)
AMFA_LENGTHS = (8, 13, 16, 32, 64)
BLOCKS = (STEP, 1, 16, 64, 256)
WRAPPED, HUM = FilterSpec("nlms", 32, canceller=True), FilterSpec.hum(50, 1000)
EACH = [*(FilterSpec(name, 32) for name in FILTERS), FilterSpec("sign-sign", 16), WRAPPED, HUM]
EACH += [FilterSpec("notch"), BandPassModel.example(), DecimatorModel.example()]
EACH += [FilterSpec("echo", 2048)]
VIPER_ROWS = [
    (spec, BLOCK)
    for spec in (
        *(FilterSpec(n, 128) for n in ("lms", "sign-sign", "nlms")),
        FilterSpec("amfa", 8),
        WRAPPED,
        HUM,
    )
]
CONVERTERS = {
    "from_adc": "from_adc(counts,left)",
    "from_i2s, 16-bit mono": "from_i2s(narrow,left)",
    "from_i2s, 32-bit stereo": "from_i2s(wide,left,right,bits=32)",
    "to_i2s, 16-bit mono": "to_i2s(narrow,left)",
}
_CONVERTER_TIMER = """import time
from array import array
from adaptfir import from_adc,from_i2s,to_i2s
def go(n):
 counts=array('H',range(n));left=array('h',range(n));right=array('h',range(n))
 narrow=bytearray(2*n);wide=bytearray(8*n);t=time.ticks_us
 t0,t1,_,t2=t(),t(),%s,t()
 return (t2-2*t1+t0)*125//n"""

Results = dict[Any, Any]


def measure_baselines(repl: Repl) -> Results:
    """CMSIS-DSP gets the better of its plain and unrolled builds."""
    cycles: Results = {}
    for unrolled in (False, True):
        loaded = baselines.Baselines(repl, unrolled)
        cases = [(name, taps, BLOCK) for name in CMSIS for taps in LENGTHS]
        for case in cases + [(name, 32, block) for name in CMSIS for block in BLOCKS[1:]]:
            cycles[case] = min(loaded.cycles(*case), cycles.get(case, 10**9))
    for name, lengths in (
        ("float LMS in MicroPython", LENGTHS),
        ("float32 RLS in C", AMFA_LENGTHS),
    ):
        cycles |= {(name, taps, BLOCK): loaded.cycles(name, taps, BLOCK) for taps in lengths}
    repl.soft_reset()
    return cycles


def noisy_factors(device: Device, results: Results) -> dict[str, float]:
    """How much more than its parts each canceller costs on a d that is mostly wanted signal."""
    with device.prompt() as repl:
        repl.soft_reset()
    bench = Bench(device, identification(0, 768, 8, -18, 3, 0.9))
    around = results[WRAPPED.code(), BLOCK]["cycles"] - results["NLMS(32)", BLOCK]["cycles"]
    factors = {}
    for name, class_name in FILTERS.items():
        noisy = bench.time(FilterSpec(name, 32, canceller=True), BLOCK)["cycles"]
        parts = results[f"{class_name}(32)", BLOCK]["cycles"] + around
        factors[name] = round(max(noisy / parts, 1), 3)
    return factors


def module_costs(report: Results) -> dict[str, list[list[int]]]:
    """The cycles and heap of a module with no, one and two references, less its filters'."""
    rows = {row["code"]: row for row in report["results"] if row["block"]}
    x, d = (("H", vector.astype(int) + 32768) for vector in standard_vectors())
    scaled, costs = "Input(32768, 129, 7)", []
    for references, spec in enumerate([HUM, FilterSpec("lms", 8), FilterSpec("lms", 8)]):
        links = f", ({spec.code()}, {scaled})" * references or f", {spec.code()}"
        text = f"{spec.imports()}\nfrom adaptfir.pipeline import Chain, Input\n"
        text += f"process = Chain({scaled}{links}).process"
        cycles, heap_bytes = time_module(text, [x] * references, [d], 256)
        row, more = rows[spec.code()], max(references - 1, 0)
        heap_bytes -= row["heap_bytes"] + more * row["state_bytes"]
        costs.append([cycles - (1 + more) * row["cycles"], heap_bytes])
    return {"module": costs}


def measure(build: str) -> Results:
    rows = [(FilterSpec(name, taps), BLOCK) for name in GRADIENT_FILTERS for taps in LENGTHS]
    rows += [(FilterSpec("amfa", taps), BLOCK) for taps in AMFA_LENGTHS]
    rows += [(spec, block) for spec in EACH for block in (*BLOCKS, batched(spec, BLOCK))]
    rows += [(FilterSpec(name, 32, {"adaptive": True}), BLOCK) for name in GRADIENT_FILTERS]
    results: Results = {}
    with open_target("pico-sim", build) as device:
        with device.prompt() as repl:
            for label, call in CONVERTERS.items():
                results[label] = repl.evaluate(
                    "[go(n) for n in (1,16,64,256)]", _CONVERTER_TIMER % call
                )
            if build == "native":
                results |= measure_baselines(repl)
        bench = Bench(device)
        for spec, block in rows:
            if (spec.code(), block) not in results:
                results[spec.code(), block] = bench.time(spec, block)
        for spec in EACH:
            results["heap", spec.code()] = bench.heap_bytes(spec)
        recorded = standard_rows([], []) if build == "native" else VIPER_ROWS
        report = bench.report(recorded, lambda _: None, heap=build == "native")
        if build == "native":
            report |= module_costs(report) | {"noisy_factors": noisy_factors(device, results)}
        (COSTS_FILE if build == "native" else VIPER_FILE).write_text(
            json.dumps(report, indent=1) + "\n"
        )
        # Nothing in this d can be learned, so the weights never rest.
        x, _ = standard_vectors()
        with device.prompt() as repl:
            repl.soft_reset()
        hostile = Bench(device, (x, quantise(np.random.default_rng(1).normal(0, 8000, len(x)))))
        results |= {("hostile", s.code()): hostile.time(s, batched(s, BLOCK)) for s in EACH}
    return results


def chart(native: Results, viper: Results) -> None:
    figure = plots.figure(10, 4)
    for axes, name in zip(figure.subplots(1, 2, sharey=True), ("sign-sign", "nlms"), strict=True):
        axes.loglog(
            LENGTHS,
            [native[peer(name), taps, BLOCK] for taps in LENGTHS],
            "o-",
            color=plots.REFERENCE,
            label=peer(name),
        )
        for build, results, colour in (
            ("viper", viper, plots.OTHER),
            ("native", native, plots.DEVICE),
        ):
            cycles = [results[f"{FILTERS[name]}({taps})", BLOCK]["cycles"] for taps in LENGTHS]
            axes.loglog(LENGTHS, cycles, "o-", color=colour, label=f"{build} build")
        axes.set_xticks(LENGTHS, map(str, LENGTHS))
        axes.set_xticks([], minor=True)
        plots.finish(axes, f"{FILTERS[name]} on the emulated Pico", "taps", "cycles a sample")
    figure.savefig(DOCS / "images" / "speed.png")


def write_tables(native: Results, viper: Results) -> None:
    builds = {"native": native, "viper": viper}

    def beside(results: Results, name: str, taps: int) -> str:
        cycles = results[f"{FILTERS[name]}({taps})", BLOCK]["cycles"]
        return f"{cycles:,} ({native[peer(name), taps, BLOCK] / cycles:.2f}x)"

    rows: list[list[object]] = [
        [name, *(native[name, t, BLOCK] for t in LENGTHS)]
        for name in (*CMSIS, "float LMS in MicroPython")
    ]
    for build, results in builds.items():
        rows += [
            [f"{FILTERS[name]}, {build}", *(beside(results, name, t) for t in LENGTHS)]
            for name in GRADIENT_FILTERS
        ]
    fill("speed.md", "lengths", ["Taps", *LENGTHS], rows)

    rows = [["float32 RLS in C", *(native["float32 RLS in C", t, BLOCK] for t in AMFA_LENGTHS)]]
    rows += [
        [f"AMFA, {b}", *(r[f"AMFA({t})", BLOCK]["cycles"] for t in AMFA_LENGTHS)]
        for b, r in builds.items()
    ]
    fill("speed.md", "amfa", ["Taps", *AMFA_LENGTHS], rows)

    rows = [
        [f"{name}, 32 taps", "", *(native[name, 32, block] for block in BLOCKS[1:])]
        for name in CMSIS
    ]
    for build, results in builds.items():
        rows += [
            [f"{s.code()}, {build}", *(results[s.code(), block]["cycles"] for block in BLOCKS)]
            for s in EACH
        ]
        rows += [[f"{label}, {build}", "", *results[label]] for label in CONVERTERS]
    fill("speed.md", "blocks", ["Block", "`step`", *BLOCKS[1:]], rows)

    rows = []
    for build, results in builds.items():
        for spec in EACH:
            usual = results[spec.code(), batched(spec, BLOCK)]
            hostile = results["hostile", spec.code()]
            adaptive = results.get(
                (spec.code().replace(")", ", adaptive=True)"), BLOCK), {"cycles": ""}
            )
            rate = min(usual["highest_rate_hz"], hostile["highest_rate_hz"])
            timings = [
                usual["cycles"],
                adaptive["cycles"],
                usual["worst_cycles"],
                hostile["worst_cycles"],
                rate,
            ]
            rows.append(
                [
                    f"{spec.code()}, {build}",
                    *timings,
                    results["heap", spec.code()],
                    usual["kernel_bytes"],
                ]
            )
    header = [
        "",
        "Mean",
        "Mean, adaptive",
        "Worst block",
        "Worst block, d all noise",
        "Highest rate, Hz",
        "Heap, bytes",
        "Kernel, bytes",
    ]
    fill("speed.md", "worst", header, rows)


def regressions(build: str) -> list[str]:
    rows, path = (
        (standard_rows([], []), COSTS_FILE) if build == "native" else (VIPER_ROWS, VIPER_FILE)
    )
    recorded = {
        (row["code"], row["block"]): row["cycles"]
        for row in json.loads(path.read_text())["results"]
    }
    with open_target("pico-sim", build) as device:
        bench = Bench(device)
        now = {(spec.code(), block): bench.time(spec, block)["cycles"] for spec, block in rows}
    worst = max(now[case] / recorded[case] for case in now)
    print(f"{build}: {len(now)} cycle counts, at most {worst:.1%} of those recorded")
    return [
        f"{case} on {build}: {now[case]} cycles, was {recorded[case]}"
        for case in now
        if now[case] > 1.05 * recorded[case]
    ]


def main() -> None:
    if sys.argv[1:] not in ([], ["--check"]):
        sys.exit(__doc__)
    with ThreadPoolExecutor() as pool:  # each emulator is a process of its own
        if sys.argv[1:]:
            sys.exit(
                "\n".join(
                    line for lines in pool.map(regressions, ("native", "viper")) for line in lines
                )
                or 0
            )
        native, viper = pool.map(measure, ("native", "viper"))
    write_tables(native, viper)
    chart(native, viper)
    instructions.write_table()
    speex.write_table()


if __name__ == "__main__":
    main()
