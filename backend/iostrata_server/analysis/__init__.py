"""Turns raw output and counters into figures and verdicts. Nothing here does I/O."""
