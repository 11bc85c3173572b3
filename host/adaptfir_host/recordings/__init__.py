"""Reads recordings as users save them, and writes results in the same units."""

from .recording import Recording, read_recording

__all__ = ["Recording", "read_recording"]
