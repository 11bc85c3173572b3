"""Reads an EchoCanceller's state into its float reference."""

import numpy as np

from ..vectors import Floats
from .echo_reference import BAND_BINS, BANDS, HOP, EchoReference, Mute, Spectrum, Suppressor, Watch
from .model import State

_TILE = 2 + BAND_BINS  # an exponent, a power and the bins; weights add an uncertainty and a probe


def _power(logs: Floats) -> Floats:
    return 2 ** (logs / 2**16)


def _pairs(words: Floats) -> Spectrum:
    return (words + 2**15) % 2**16 - 2**15 + 1j * (words // 2**16)


def _spectra(tiles: Floats) -> Spectrum:
    return (_pairs(tiles[..., 2:_TILE]) * 2 ** tiles[..., :1]).reshape(-1, HOP)


def weight_units(state: State) -> Floats:
    """What the last bit of each tile's weights is worth."""
    return 2 ** state["tiles"].reshape(-1, BANDS, _TILE + 2)[..., 0]


def resume(reference: EchoReference, state: State) -> EchoReference:
    started, origin = state["origin"]
    reference.line = (state["line"] + origin + 2**15) % 2**16 - 2**15 if started else None
    reference.filled, reference.hops = int(state["filled"][0]), int(state["hops"][0])
    reference.new_x, reference.new_d = state["new_x"].copy(), state["new_d"].copy()
    reference.outputs = state["new_d"].copy()  # those that new samples have not yet replaced
    reference.earlier_x, reference.earlier_d = state["earlier_x"] / 16, state["earlier_d"]
    reference.last_taken = state["last_taken"][0] / 16
    for lifter, (offset, last) in zip(
        reference.lifters, state["levels"].reshape(2, 2), strict=True
    ):
        lifter.offset, lifter.last = offset / 2**13, last

    kalman, tiles = reference.kalman, state["tiles"].reshape(-1, BANDS, _TILE + 2)
    kalman.history = _spectra(state["history"].reshape(-1, BANDS, _TILE))
    kalman.weights, kalman.sizes = _spectra(tiles), _power(tiles[..., 1])
    kalman.uncertainty, kalman.noise = _power(tiles[..., _TILE]), _power(state["noises"])
    kalman.turn = int(state["turn"][0])

    real, imaginary, estimated = state["following"].reshape(BANDS, 3).T / 2**14
    energies = (*_power(state["energies"]), *_power(state["gain_bound"]))
    probes = _pairs(tiles[..., _TILE + 1]) / 2**12
    reference.watch = Watch(probes, real + 1j * imaginary, estimated, *energies)
    hold, hops, energy = state["mute"]
    reference.mute = Mute(int(hold), int(hops), float(_power(np.array(energy))))
    if reference.suppressor:
        powers = _power(state["leftovers"]), _power(state["passed"])
        samples = state["earlier_error"] / 16, state["pending"] / 16
        reference.suppressor = Suppressor(state["near"][0] / 2**14, *powers, *samples)
    return reference
