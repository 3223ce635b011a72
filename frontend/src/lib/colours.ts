const SERIES_COLOURS = 10;

/** The index of a grey line behind the others. */
export const BACKDROP = -1;

/** From this index on, lines are a host's and not a device's. They are in two greys, and differ in dashes. */
export const FIRST_HOST_LINE = 10_000;
const HOST_DASHES = [undefined, undefined, "6 3", "6 3", "2 3"];

export function seriesColour(index: number): string {
  if (index >= FIRST_HOST_LINE) return `var(--host-${index % 2})`;
  return index === BACKDROP ? "var(--backdrop)" : `var(--series-${index % SERIES_COLOURS})`;
}

/** Once the colours run out, they come round again with dashes. */
export const seriesDashes = (index: number): string | undefined =>
  index >= FIRST_HOST_LINE
    ? HOST_DASHES[index - FIRST_HOST_LINE]
    : [undefined, "6 3", "2 3"][Math.floor(index / SERIES_COLOURS) % 3];

export const FAMILY_COLOURS = {
  Sources: "var(--series-8)",
  "Block devices": "var(--series-4)",
  LVM: "var(--series-0)",
  ZFS: "var(--series-7)",
  Network: "var(--series-3)",
  Filesystems: "var(--series-2)",
};
