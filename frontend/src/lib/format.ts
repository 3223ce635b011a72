export const MISSING = "–";

const threeDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const precise = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3 });

export const number = (value: number): string => (Math.abs(value) >= 100 ? whole : threeDigits).format(value);
export const short = (value: number): string => compact.format(value).replace("K", "k");
export const exact = (value: number): string => precise.format(value);

export type Unit = { name: string; size: number };

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"].map((name, power) => ({ name, size: 1024 ** power }));
const TIME_UNITS = ["µs", "ms", "s"].map((name, power) => ({ name, size: 1000 ** power }));

function unitFor(units: Unit[], value: number): Unit {
  return units.findLast((unit) => Math.abs(value) >= unit.size) ?? (units[0] as Unit);
}

export const byteUnit = (bytes: number): Unit => unitFor(BYTE_UNITS, bytes);
export const timeUnit = (microseconds: number): Unit => unitFor(TIME_UNITS, microseconds);
export const inUnit = (value: number, unit: Unit): string => `${number(value / unit.size)} ${unit.name}`.trim();
export const size = (bytes: number): string => inUnit(bytes, byteUnit(bytes));
export const latency = (microseconds: number): string => inUnit(microseconds, timeUnit(microseconds));

/** A spelling that the server reads back unchanged. */
export function exactSize(bytes: number): string {
  const unit = BYTE_UNITS.findLast((each) => bytes >= each.size && bytes % each.size === 0);
  return unit ? `${bytes / unit.size} ${unit.name}` : `${bytes} B`;
}

export const sign = (value: number): string => (value < 0 ? "−" : "+");

export function signedPercent(value: number): string {
  const digits = Math.abs(value) >= 99.95 ? whole.format(Math.abs(value)) : Math.abs(value).toFixed(1);
  return digits === "0.0" ? "0.0%" : `${sign(value)}${digits}%`;
}

export const interval = ([low, high]: number[]): string =>
  `${signedPercent(low ?? 0).slice(0, -1)} to ${signedPercent(high ?? 0)}`;

export function duration(seconds: number): string {
  if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 90) return `${minutes} min`;
  return minutes < 48 * 60
    ? `${Math.floor(minutes / 60)} h ${minutes % 60} min`
    : `${(minutes / 1440).toFixed(1)} days`;
}

/** Time since a run's start, as on a stopwatch. */
export function stopwatch(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const pad = (value: number) => String(value % 60).padStart(2, "0");
  const minutes = Math.floor(seconds / 60);
  return seconds < 3600 ? `${minutes}:${pad(seconds)}` : `${Math.floor(minutes / 60)}:${pad(minutes)}:${pad(seconds)}`;
}

export const moment = (iso: string): string =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** As the clock reads in the time's own zone, which need not be the reader's. */
export const momentIn = (iso: string): string =>
  new Date(`${iso.slice(0, 19)}Z`).toLocaleString(undefined, {
    dateStyle: "medium",
    timeStyle: "short",
    timeZone: "UTC",
  });

export const counted = (count: number, noun: string): string =>
  `${whole.format(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Round ticks from zero to just past `largest`. */
export function ticksUpTo(largest: number, unitSize = 1): number[] {
  const rough = (largest || 1) / unitSize / 5;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = ([1, 2, 2.5, 5, 10].find((each) => each * magnitude >= rough) ?? 10) * magnitude * unitSize;
  return Array.from({ length: Math.ceil((largest || 1) / step) + 1 }, (_, index) => index * step);
}

/** Round ticks that take in zero and both ends. */
export function ticksAround(lowest: number, highest: number): number[] {
  const [low, high] = [Math.min(0, lowest), Math.max(0, highest)];
  const step = ticksUpTo(high - low)[1] ?? 1;
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

export function logTicks(lowest: number, highest: number): number[] {
  const multiples = highest / lowest > 300 ? [1] : [1, 2, 5];
  const all = Array.from({ length: 14 }, (_, power) => multiples.map((each) => each * 10 ** (power - 3))).flat();
  return all.slice(
    Math.max(
      0,
      all.findLastIndex((tick) => tick <= lowest),
    ),
    all.findIndex((tick) => tick > highest) + 1,
  );
}

/** To the second and with its zone, for a time that will be looked up in a log. */
export const exactMoment = (time: string | number): string =>
  new Date(1000 * Math.round(new Date(time).getTime() / 1000)).toLocaleString(undefined, {
    dateStyle: "medium",
    timeStyle: "long",
    hourCycle: "h23",
  });

export const OWN_TIME_ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;
