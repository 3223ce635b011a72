const SERIES_COLOURS = 10;

/** The index of a grey line behind the others. */
export const BACKDROP = -1;

export const seriesColour = (index: number): string =>
  index === BACKDROP ? "var(--backdrop)" : `var(--series-${index % SERIES_COLOURS})`;

/** Once the colours run out, they come round again with dashes. */
export const seriesDashes = (index: number): string | undefined =>
  [undefined, "6 3", "2 3"][Math.floor(index / SERIES_COLOURS) % 3];

export const FAMILY_COLOURS = {
  Sources: "var(--series-8)",
  "Block devices": "var(--series-4)",
  LVM: "var(--series-0)",
  ZFS: "var(--series-7)",
  Network: "var(--series-3)",
  Filesystems: "var(--series-2)",
};
