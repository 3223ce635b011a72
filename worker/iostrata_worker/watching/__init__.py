"""Finds and watches a running stack. It reads only what the kernel reports, and opens none of its devices."""
