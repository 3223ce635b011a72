import type { Schemas } from "../../api/types";

/** In milliseconds since 1970. */
export type Span = [number, number];

const MINUTE_MS = 60_000;
const DAY_MINUTES = 1440;
const TICK_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, DAY_MINUTES, 2 * DAY_MINUTES, 4 * DAY_MINUTES];

/** At round times of the reader's own clock. */
export function ticksOf([from, to]: Span, most: number): { at: number; label: string }[] {
  const step = TICK_MINUTES.find((minutes) => (to - from) / (minutes * MINUTE_MS) <= most) ?? 7 * DAY_MINUTES;
  const [start, ticks] = [new Date(from), []] as [Date, { at: number; label: string }[]];
  for (let minutes = 0; ; minutes += step) {
    const time = new Date(start.getFullYear(), start.getMonth(), start.getDate(), 0, minutes);
    if (time.getTime() > to) return ticks;
    const label =
      minutes % DAY_MINUTES === 0
        ? time.toLocaleDateString(undefined, { month: "short", day: "numeric" })
        : time.toLocaleTimeString(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
    if (time.getTime() >= from && time.getTime() !== ticks.at(-1)?.at) ticks.push({ at: time.getTime(), label });
  }
}

/** For each of `count` columns the highest await in it, or undefined where nothing was recorded. */
export function columnsOf(
  stretches: Schemas["Timeline"]["stretches"],
  [from, to]: Span,
  count: number,
): (number | undefined)[] {
  const columns = new Array<number | undefined>(count).fill(undefined);
  const place = (time: number) => ((time - from) / (to - from)) * count;
  for (const { start_ms, seconds, await_us } of stretches) {
    const end = Math.min(count, place(start_ms + 1000 * seconds));
    for (let at = Math.max(0, Math.floor(place(start_ms))); at < end; at++) {
      columns[at] = Math.max(columns[at] ?? 0, await_us);
    }
  }
  return columns;
}

/** As an input of the type datetime-local holds it. */
export const asLocalInput = (time: number): string =>
  new Date(time - new Date(time).getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 19);
