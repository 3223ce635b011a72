"""Whether a stack holds a workload: each objective's verdict at each layer."""
