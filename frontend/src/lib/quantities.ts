import { duration, exact, exactSize, latency, size } from "./format";

type Quantity = {
  /** A spelling that the server reads back unchanged. */
  typed: (value: number) => string;
  /** How it was understood, with no room for doubt. */
  told: (value: number) => string;
};

/** By the `format` that the server's schemas give a field. */
export const QUANTITIES: Record<string, Quantity | undefined> = {
  size: { typed: exactSize, told: (bytes) => `${size(bytes)} (${exact(bytes)} bytes)` },
  rate: {
    typed: (bytes) => `${exactSize(bytes)}/s`,
    told: (bytes) => `${size(bytes)}/s (${exact(bytes)} bytes a second)`,
  },
  latency: { typed: (us) => (us % 1000 === 0 ? `${us / 1000} ms` : `${us} µs`), told: latency },
  duration: {
    typed: (seconds) => `${seconds} s`,
    told: (seconds) => (seconds < 90 ? `${seconds} s` : `${duration(seconds)} (${exact(seconds)} s)`),
  },
  iops: { typed: String, told: (value) => `${exact(value)} IOPS` },
  percent: { typed: (value) => `${value}%`, told: (value) => `${exact(value)}%` },
};

/** "8k, 64 KiB; 1M" and "1 2 4" as lists. With a semicolon anywhere, commas are left as decimal marks. */
export function splitValues(text: string): string[] {
  return text
    .split(text.includes(";") ? ";" : ",")
    .flatMap((part) => part.trim().split(/\s+(?=\d|default)/i))
    .filter(Boolean);
}
