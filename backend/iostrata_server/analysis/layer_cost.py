"""What a layer costs for each request, beyond its change in IOPS."""

from iostrata_server.schema import View


class LayerCost(View):
    # The CPU time that it adds to a request, over its reference.
    added_cpu_us: float | None = None
