"""Sets NLMS beside its float reference and CMSIS-DSP's Q15 filters, in docs/accuracy.md.

It needs `pip install cmsisdsp`.
"""

import numpy as np

from adaptfir_host import FilterSpec, compare, open_target
from adaptfir_host.models.signals import decaying_path, through
from adaptfir_host.vectors import FULL_SCALE, Samples, cancelled_db, quantise
from pages import fill

LEVELS_DBFS = (-12, -20, -30, -50)
STEPS = (0.5, 0.25, 0.01)


def vectors(taps: int, dbfs: float, step: float) -> tuple[Samples, Samples]:
    """White x through a path of gain 0.5, with 1 LSB of noise, for 50 time constants."""
    rng = np.random.default_rng(taps)
    count = max(round(50 * taps / step), 20_000) // 256 * 256
    x = quantise(rng.normal(0, FULL_SCALE * 10 ** (dbfs / 20), count))
    return x, quantise(through(decaying_path(rng, taps), x) + rng.normal(size=count))


def cmsis_db(normalised: bool, taps: int, step: float, x: Samples, d: Samples) -> float:
    import cmsisdsp

    kind = "lms_norm" if normalised else "lms"
    if not normalised:  # the same normalised step, as far as Q15 reaches
        step /= taps * np.mean((x / FULL_SCALE) ** 2)
    instance = getattr(cmsisdsp, f"arm_{kind}_instance_q15")()
    buffers = np.zeros(taps, np.int16), np.zeros(taps + 255, np.int16)
    getattr(cmsisdsp, f"arm_{kind}_init_q15")(
        instance, taps, *buffers, int(min(step * 32768, 32767)), 0
    )
    run = getattr(cmsisdsp, f"arm_{kind}_q15")
    outputs = [
        run(instance, x[at : at + 256], d[at : at + 256], np.zeros(256, np.int16))
        for at in range(0, len(x), 256)
    ]
    return cancelled_db(d, d - np.concatenate(outputs).astype(np.float64))


def main() -> None:
    rows = []
    with open_target("unix") as device:
        for taps in (32, 128):
            for step in STEPS:
                for dbfs in LEVELS_DBFS:
                    x, d = vectors(taps, dbfs, step)
                    verdict = compare(device, FilterSpec("nlms", taps, {"step": step}), x, d)
                    theirs = (
                        cmsis_db(normalised, taps, step, x, d) for normalised in (True, False)
                    )
                    rows.append(
                        [
                            taps,
                            step,
                            dbfs,
                            *(
                                f"{db:.1f}"
                                for db in (verdict.reference_db, verdict.device_db, *theirs)
                            ),
                        ]
                    )
    header = [
        "Taps",
        "Step",
        "dBFS",
        "Float NLMS",
        "adaptfir NLMS",
        "`arm_lms_norm_q15`",
        "`arm_lms_q15`",
    ]
    fill("accuracy.md", "nlms", header, rows)


if __name__ == "__main__":
    main()
