"""Times each request at each device, from the kernel's block tracepoints."""
