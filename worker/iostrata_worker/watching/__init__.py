"""Finds and watches a running stack. Only `probing` opens its devices, and only to read those that are allowed."""
