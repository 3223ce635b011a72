/** For values that come from JSON, and so keep the order of their keys. */
export const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);
