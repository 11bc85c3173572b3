import numpy as np
import pytest

from accuracy import LEVELS_DBFS, STEPS, vectors
from adaptfir_host import FilterSpec, compare
from adaptfir_host.compiler.source import read_module
from adaptfir_host.models.signals import identification
from hosted import make
from make_exp_table import TABLE_FILE, table_source
from support import FILTERS, level


@pytest.mark.parametrize("taps", [32, 128])
@pytest.mark.parametrize("step", STEPS)
def test_nlms_is_as_accurate_as_floats(device, taps, step):
    for dbfs in LEVELS_DBFS:
        spec = FilterSpec("nlms", taps, {} if step == 0.5 else {"step": step})
        verdict = compare(device, spec, *vectors(taps, dbfs, step))
        assert verdict
        assert verdict.device_db >= max(min(verdict.reference_db - 3, 55), 30), dbfs


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("dbfs", LEVELS_DBFS)
def test_no_filter_is_a_decibel_worse_on_coloured_input(device, name, dbfs):
    spec = FilterSpec(name, 16)
    x, d = np.array(
        [identification(seed, 6000, 16, dbfs, -35, pole=0.9) for seed in range(8)]
    ).transpose(1, 0, 2)
    runs = zip(x, d, strict=True)
    reference = np.array([spec.model.reference().process(*run) for run in runs])[:, 3000:]
    found = np.array([device.run(spec, *run) for run in zip(x, d, strict=True)])[:, 3000:]
    assert level(d) - level(reference) < 40
    assert level(found) - level(reference) < 1


@pytest.mark.parametrize("name", ["sign-sign", "amfa"])
def test_accuracy_holds_at_every_level(device, name):
    figures = [
        compare(device, FilterSpec(name, 16), *identification(3, 8000, 16, dbfs)).device_db
        for dbfs in LEVELS_DBFS
    ]
    assert min(figures) > 25
    assert np.ptp(figures) < 1


def test_the_exponential_table_is_the_tools():
    assert TABLE_FILE.read_text() == table_source()


@pytest.mark.parametrize(
    ("settings", "levels"),
    [
        *(({"bits": b}, np.arange(1 - 2**b, 2**b) / 2**b) for b in (1, 4, 7)),
        ({"levels": "ternary"}, np.array([-1, 0, 1])),
        (
            {"levels": "powers-of-two", "bits": 3},
            np.array([-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8]) / 8,
        ),
        (
            {"levels": "powers-of-two", "bits": 4},
            np.setdiff1d(np.arange(-16, 17), [-13, -11, 11, 13]) / 16,
        ),
        ({"levels": [0.5, -0.75, 0.125]}, np.array([-0.75, 0.125, 0.5])),
    ],
)
def test_the_update_is_equation_20_from_hot_to_cold(settings, levels):
    state = make(FilterSpec("amfa", 1, settings))._afir_state
    from _adaptfir_hosted._amfa import boltzmann_mean

    slots = read_module("kernels.boltzmann").constants
    for coldness in 0.25 / 0.7 ** np.arange(0, 52, 3):
        bits = int(np.floor(np.log2(coldness)))
        state[slots["COLD"]], state[slots["COLD_BITS"]] = int(coldness * 2.0 ** (14 - bits)), bits
        for minimum in np.rint(
            2**14 * np.concatenate([levels + 0.3 * np.diff(levels).min(), [-1.5, 1.5]])
        ):
            costs = coldness * (levels - minimum / 2**14) ** 2
            factors = np.exp(costs.min() - costs)
            mean = factors @ levels / factors.sum()
            spread = np.sqrt(factors @ (levels - mean) ** 2 / factors.sum())
            bound = 0.02 * spread + 4e-4 * np.diff(levels).max() + 2**-14
            assert boltzmann_mean(state, int(minimum)) / 2**14 == pytest.approx(mean, abs=bound)


def test_the_running_cost_is_the_mean_squared_error(device):
    x, d = identification(2, 3000, 4, noise_db=-20)
    e = device.run(FilterSpec("amfa", 4, {"memory": 9}), x, d)
    assert 10 * np.log10(device.get("cost")) == pytest.approx(level(e[-1000:]), abs=0.5)
