"""Builds, measures and removes storage stacks on one host."""

__version__ = "0.1.0"
