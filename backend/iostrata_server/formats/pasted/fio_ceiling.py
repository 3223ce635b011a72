"""fio's histogram ends near 17 s. All slower requests land in its last bucket, so a percentile there is no figure."""

from iostrata_server.formats.pasted.model import FioResult

# The middle of that bucket: from fio 2.99, which counts nanoseconds, and before.
_CEILINGS_US = (17_112_760, 16_711_680)
# Text rounds it up to whole milliseconds. The next bucket is over 100 ms away.
_ROUNDING_US = 500


def drop_percentiles_at_ceiling(result: FioResult) -> list[str]:
    """Returns a sentence on each set of percentiles that lost some."""
    sets = [("sync", result.sync_percentiles_us)]
    for direction, figures in result.directions.items():
        sets += [(direction, figures.clat_percentiles_us), (direction, figures.lat_percentiles_us)]
    sentences = []
    for name, percentiles in sets:
        top_us = max(percentiles.values(), default=0)
        if any(abs(top_us - ceiling_us) < _ROUNDING_US for ceiling_us in _CEILINGS_US):
            ranks = [rank for rank, value_us in percentiles.items() if value_us == top_us]
            for rank in ranks:
                del percentiles[rank]
            sentences.append(
                f"From p{min(ranks):g} up, the {name} percentiles are at the top of fio's histogram, which means "
                f"“at least {top_us / 1e6:.1f} s”. They were left out."
            )
    return sentences
