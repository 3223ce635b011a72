"""Layouts of the same disks: their ranking, and what it comes to."""
