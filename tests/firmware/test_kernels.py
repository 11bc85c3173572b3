"""The kernels' short cuts give exactly what the long way does."""

import importlib

import numpy as np
import pytest

from adaptfir_host.compiler.source import read_module
from checked import checked_firmware

MOST_CURVATURE = 41_000  # 1.65 times the largest R[0][0], and the loading


def amfa_kernels(**settings):
    """A new filter's state, and the module of its kernels."""
    firmware = checked_firmware()
    state = firmware.AMFA(1, **settings)._afir_state
    return state, importlib.import_module(f"{firmware.__name__}._amfa")


def test_amfas_division_is_exact_whatever_curvature_came_before():
    state, kernels = amfa_kernels()
    rng = np.random.default_rng(0)
    ends = [1, 2, 2047, 2048, 8191, 8192, MOST_CURVATURE]
    for usual in [*rng.choice(ends, 60), *MOST_CURVATURE ** rng.random(60)]:
        for _ in range(20):  # long enough for the inverse to settle
            curvature = int(np.clip(usual * rng.choice([1, 1, 0.9, 1.1]), 1, MOST_CURVATURE))
            most = (min(curvature, 8191) << 17) + curvature // 2
            for pull in (int(most ** rng.random()), 100 * curvature - 1, 100 * curvature, most):
                assert kernels._over_curvature(state, pull, curvature) == pull // curvature


@pytest.mark.parametrize("bits", [6, 7, 12])
def test_amfas_table_gives_equation_20_and_its_level_up_to_its_ends(bits):
    state, kernels = amfa_kernels(bits=bits)
    kernels.warm_up(state)
    reach, gap = state[read_module("kernels.boltzmann").constants["TABULATED"]], 1 << (14 - bits)
    assert not kernels.is_tabulated(state, reach) and not kernels.is_tabulated(state, -reach - 1)
    for minimum in (*range(-reach, gap - reach), *range(reach - gap, reach)):
        assert kernels.is_tabulated(state, minimum)
        mean = kernels.warm_mean(state, minimum)
        assert mean == kernels.boltzmann_mean(state, minimum)
        assert kernels.inner_level(state, mean) == kernels.nearest_level(state, mean)


@pytest.mark.parametrize(
    ("name", "settings", "size"),
    [
        ("NLMS", {}, 168 + 12 * 9),
        ("SignData", {}, 184 + 20 * 9),
        ("AMFA", {"bits": 5}, 640 + 32 * 9 + 4 * 9**2),
        ("AMFA", {"bits": 6}, 640 + 32 * 9 + 4 * 9**2 + 2**10),
        ("AMFA", {"levels": [-5, 0, 9]}, 640 + 32 * 9 + 4 * 9**2 + 4 * 3),
    ],
)
def test_a_state_takes_the_bytes_that_the_docs_say(name, settings, size):
    assert 4 * len(getattr(checked_firmware(), name)(9, **settings)._afir_state) == size
