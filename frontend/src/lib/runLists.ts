export const MOST_COMPARED = 8;

/** From a URL's "12-15-16". */
export const runIds = (text = ""): number[] => [...new Set(text.match(/\d{1,9}/g)?.map(Number))];

export const MOST_PARTS = 12;

/** From a write-up's "12_15_12-15": two runs, and then their comparison. */
export const partsOf = (text = ""): number[][] =>
  [...new Set(text.split("_"))].map(runIds).filter((ids) => ids.length > 0);

export const partsText = (parts: number[][]): string =>
  [...new Set(parts.map((ids) => ids.toSorted((a, b) => a - b).join("-")))].join("_");
