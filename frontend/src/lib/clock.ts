/** `local_ms` is what the clock showed at second 0, counted as if it were UTC. So no reader's zone changes it. */
export type Clock = { local_ms: number; seconds: number; zone: string | null; has_date: boolean };

const DAY_MS = 86_400_000;
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400, 172_800];
const MOST_TICKS = 5;

const localMs = (clock: Clock, seconds: number) => 1000 * Math.round(clock.local_ms / 1000 + seconds);
const written = (clock: Clock, seconds: number) => new Date(localMs(clock, seconds)).toISOString();
const dayOf = (clock: Clock, seconds: number) => Math.floor(localMs(clock, seconds) / DAY_MS);
const showsDates = (clock: Clock) => clock.has_date && dayOf(clock, 0) !== dayOf(clock, clock.seconds);

/** Such as "03:10:05 to 03:12:00 CET", with the date if the recording has several. */
export function clockSpan(clock: Clock, from: number, to = from, dated = showsDates(clock)): string {
  const [first, last] = [written(clock, from), written(clock, to)];
  const shown = (iso: string, withDate: boolean) =>
    iso.slice(withDate && clock.has_date ? 0 : 11, 19).replace("T", " ");
  const end = last !== first && `to ${shown(last, dated && dayOf(clock, from) !== dayOf(clock, to))}`;
  return [shown(first, dated), end, clock.zone].filter(Boolean).join(" ");
}

export const clockTitle = (clock: Clock) => (clock.zone ? `Time (${clock.zone})` : "Time (the text names no zone)");

/** For an axis in seconds. Its ticks fall on round times of the clock. */
export function clockAxis(clock: Clock, from: number, to: number) {
  const step = TICK_SECONDS.find((seconds) => seconds * MOST_TICKS >= to - from) ?? 7 * 86_400;
  const origin = clock.local_ms / 1000;
  const first = Math.ceil((origin + from) / step);
  const count = Math.floor((origin + to) / step) - first + 1;
  const tickFormatter = (seconds: number) => {
    const iso = written(clock, seconds);
    if (clock.has_date && step >= 3600 && localMs(clock, seconds) % DAY_MS === 0) return iso.slice(0, 10);
    return iso.slice(11, step < 60 ? 19 : 16);
  };
  return {
    domain: [from, to],
    ticks: Array.from({ length: count }, (_, index) => (first + index) * step - origin),
    tickFormatter,
    height: 42,
    label: { value: clockTitle(clock), position: "insideBottom" as const },
  };
}
