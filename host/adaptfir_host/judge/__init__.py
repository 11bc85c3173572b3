"""Judges a device against what was asked of it. docs/testing.md has the method."""
