"""Reads and writes file formats. Nothing here does I/O."""
