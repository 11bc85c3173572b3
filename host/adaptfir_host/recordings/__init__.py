"""Reads recordings as users save them, and writes results in the same units."""

from .choose import Recording, read_recording

__all__ = ["Recording", "read_recording"]
