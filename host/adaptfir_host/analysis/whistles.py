"""Chooses Notch's frame: a long one resolves low and close tones, and a short one is quick."""

from ..models.notch import NotchModel
from ..vectors import Samples, cancelled_db

_FRAMES = (32, 64, 128, 512, 1024, 2048)
_FRAMES_TO_SETTLE = 80  # within half of the recording
_MOST_SAMPLES = 2**18
_WORTHWHILE_DB = 1.0


def best_frame(d: Samples) -> int | None:
    """None if no frame does clearly better than the usual one."""
    d = d[:_MOST_SAMPLES]

    def drop_db(settings: dict[str, int]) -> float:
        return cancelled_db(d, NotchModel(settings).reference().process(d))

    usual = drop_db({})
    frames = [
        frame for frame in _FRAMES if frame == _FRAMES[0] or frame * _FRAMES_TO_SETTLE <= len(d)
    ]
    # Given time for the usual frame, a shorter one gains only by taking held vowels for tones.
    if len(d) > 2 * _FRAMES_TO_SETTLE * (usual_frame := NotchModel({}).frame):
        frames = [frame for frame in frames if frame > usual_frame]
    drops = {frame: drop_db({"frame": frame}) for frame in frames}
    best = max(drops.values(), default=usual)
    good = [frame for frame, drop in drops.items() if drop > best - _WORTHWHILE_DB / 2]
    return max(good) if best > usual + _WORTHWHILE_DB else None
