"""The float reference's full schedule is the paper's algorithm."""

from dataclasses import replace

import numpy as np
import pytest

import amfa_paper
from adaptfir_host import FilterSpec
from adaptfir_host.models import amfa
from adaptfir_host.models.papers import persson
from support import level

FORGETTING = 1 - 2**-7


def scenario(seed, taps, count):
    """Section 4's, with the delay line full from the start."""
    run = persson(taps)(np.random.default_rng(seed), count + taps)
    lines = np.lib.stride_tricks.sliding_window_view(run.x, taps)[1:, ::-1]
    return run, lines, run.d[taps:]


def reference_states(reference, run, taps):
    reference.line = run.x[:taps][::-1].copy()
    for at in range(taps, len(run.x)):
        reference.process(run.x[at : at + 1], run.d[at : at + 1])
        yield reference.field.copy(), reference.weights.copy(), reference.kept[amfa.COST]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("settings", [{}, {"bits": 3}, {"levels": "powers-of-two", "bits": 5}])
def test_but_for_its_stated_departures_it_is_the_same_to_rounding(seed, settings):
    taps = 3 + seed
    run, lines, ds = scenario(seed, taps, 40)
    usual = FilterSpec("amfa", taps, {"schedule": "full", **settings}).model.reference()
    reference = replace(usual, loading_share=0.0, reach=1e6)

    def coldness(coolings):
        return 0.25 / 0.7**coolings

    def stable(coolings, before, after):
        nearest = [np.abs(w[:, None] - usual.levels).argmin(axis=1) for w in (before, after)]
        return np.array_equal(*nearest) and coldness(coolings) >= usual.warm

    paper = amfa_paper.amfa(
        lines, ds, usual.levels, FORGETTING, lambda k, diagonal: diagonal / coldness(k), stable
    )
    states = reference_states(reference, run, taps)
    for (w, running_cost, cost), (field, _, kept_cost) in zip(paper, states, strict=True):
        assert field == pytest.approx(w, abs=1e-6)
        assert running_cost == pytest.approx(cost, rel=1e-6, abs=1e-6)
        assert kept_cost == pytest.approx(cost, rel=1e-5, abs=1e-5)


def test_with_them_it_learns_as_the_paper_does():
    taps, count, errors = 4, 150, []
    for seed in range(6):
        run, lines, ds = scenario(seed, taps, count)
        reference = FilterSpec("amfa", taps, {"schedule": "full"}).model.reference()
        paper = [w for w, _, _ in amfa_paper.amfa(lines, ds, reference.levels, FORGETTING)]
        ours = [weights for _, weights, _ in reference_states(reference, run, taps)]
        errors.append(np.array([paper, ours]) - run.path[0])
    papers, ours = np.moveaxis(errors, 1, 0)
    for part in (slice(0, 20), slice(20, 70), slice(70, None)):
        assert level(ours[:, part]) == pytest.approx(level(papers[:, part]), abs=1)
    assert level((ours - papers)[:, 70:]) < level(papers[:, 70:]) - 6
