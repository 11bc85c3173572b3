"""The papers' claims, mostly on shorter ensembles than the figures in docs/papers.md."""

import pytest

import claims


def test_sign_error_tracks_as_douglas_found(device):
    assert claims.tracking(device, 30).device.excess[2000:].mean() == pytest.approx(0.0224, rel=0.1)


def test_nlms_recovers_sooner_than_lms(device):
    times = {
        name: claims.flip_recovery(e, e.device)
        for name, e in claims.sign_flip(device, 20, 20).items()
    }
    assert times["nlms"] < times["lms"] < 1000


def test_sign_error_beats_lms_under_dropouts(device):
    errors = {
        name: claims.steady(e.device.weight_error)
        for name, e in claims.dropouts(device, 10, 200).items()
    }
    assert errors["sign-error"] < errors["lms"] / 4


@pytest.mark.parametrize("drift", claims.DRIFTS)
def test_the_counter_finds_the_best_step(device, drift):
    counter, best = claims.counter_and_best_step(device, drift, 4)
    assert counter - best < 2


@pytest.mark.parametrize("taps", [8, 20])
@pytest.mark.parametrize("schedule", ["real-time", "full"])
def test_amfa_matches_rls_without_its_transient(device, taps, schedule):
    result = claims.against_rls(device, taps, schedule, 12, 2, with_reference=False)
    assert result.peak_margin_db() >= 25
    assert result.steady_excess_db() <= 1.5


@pytest.mark.parametrize(("schedule", "share"), [("real-time", 4 / 5), ("full", 2 / 3)])
def test_a_reset_recovers_sooner_than_rls(device, schedule, share):
    """All 100 runs: the curve is flat where it crosses, so a smaller ensemble scatters widely."""
    amfa, rls = claims.against_rls(
        device,
        8,
        schedule,
        100,
        4,
        change=True,
        reset=True,
        with_reference=False,
        first_stop=claims.CHANGE_AT,
    ).recoveries()
    assert amfa <= share * rls < 400


def test_a_steady_signal_rarely_resets(device):
    assert claims.false_resets(device, 20) < 20
