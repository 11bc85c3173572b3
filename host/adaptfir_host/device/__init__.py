"""Reaches a device: its port, its REPL, its firmware and the agent on it."""
