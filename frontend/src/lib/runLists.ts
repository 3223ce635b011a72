export const MOST_COMPARED = 8;

/** From a URL's "12-15-16". */
export const runIds = (text = ""): number[] => [...new Set(text.match(/\d{1,9}/g)?.map(Number))];
