"""Says where a running stack spends its time, from a recording of its counters. It does no I/O."""
