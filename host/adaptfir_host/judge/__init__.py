"""Judges a device: lock step, learning curves and same bits. docs/testing.md has the method."""
