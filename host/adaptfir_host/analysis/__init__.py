"""Finds what a recording holds, and which filter suits it."""
