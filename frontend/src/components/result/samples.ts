import type { Series, Step } from "../../api/types";
import type { Band } from "./TrialBands";

/** Joins series by id, without doubling a sample, and keeps only the last `windowMs`. */
export function mergeSeries(older: Series[], newer: Series[], windowMs: number): Series[] {
  const parts = [...older, ...newer];
  const cutoff = Math.max(...parts.map((series) => series.at_ms.at(-1) ?? 0)) - windowMs;
  const ids = [...new Set(parts.map((series) => series.id))].sort((a, b) => a - b);
  return ids.flatMap((id) => {
    const own = parts.filter((series) => series.id === id);
    const samples = new Map(own.flatMap((series) => series.at_ms.map((at, index) => [at, { series, index }] as const)));
    const kept = [...samples].filter(([at]) => at > cutoff).sort(([a], [b]) => a - b);
    const last = own.at(-1);
    if (!last || kept.length === 0) return [];
    const column = (name: string) => kept.map(([, { series, index }]) => series.metrics[name]?.[index] ?? null);
    return {
      ...last,
      at_ms: kept.map(([at]) => at),
      metrics: Object.fromEntries(Object.keys(last.metrics).map((name) => [name, column(name)])),
    };
  });
}

const FEWEST_FOLDED = 3;

/** Devices whose titles differ only in a number, such as the disks of a stripe, go together. */
export function likeDevices(devices: Series[]): { title: string; members: Series[] }[] {
  const stemOf = ({ title }: Series) => title.replace(/ ?\d+\b/, "");
  return devices.flatMap((device) => {
    const members = devices.filter((each) => stemOf(each) === stemOf(device));
    if (members.length < FEWEST_FOLDED) return { title: device.title, members: [device] };
    return members[0] === device ? { title: `${stemOf(device)} × ${members.length}`, members } : [];
  });
}

/** One tick of the time axis: for each series that was sampled then, where its values are. */
export type Moment = { at: number; indexes: Record<number, number> };

/** Puts every host on one grid. A tick with no samples stays, so that a gap shows as a gap. */
export function onOneAxis(all: Series[], bucketMs: number): Moment[] {
  const firstOf = (some: Series[]) => Math.min(...some.map((series) => series.at_ms[0] ?? Number.POSITIVE_INFINITY));
  const first = firstOf(all);
  const moments: Moment[] = [];
  for (const series of all) {
    // Rounding from each host's own first sample keeps its jitter from merging two samples.
    const hostFirst = firstOf(all.filter((each) => each.host === series.host));
    const offset = Math.round((hostFirst - first) / bucketMs);
    series.at_ms.forEach((at, index) => {
      const tick = offset + Math.round((at - hostFirst) / bucketMs);
      moments[tick] ??= { at: first + tick * bucketMs, indexes: {} };
      moments[tick].indexes[series.id] = index;
    });
  }
  return Array.from(moments, (moment, tick) => moment ?? { at: first + tick * bucketMs, indexes: {} });
}

/** The trials among these moments. Loads that run together get one band. */
export function trialBands(steps: Step[], moments: Moment[]): Band[] {
  const [first, last] = [moments[0]?.at ?? 0, moments.at(-1)?.at ?? 0];
  return steps
    .filter((step) => step.kind === "trial")
    .map((step) => ({
      step,
      from: Math.max(first, step.started_ms ?? last),
      to: Math.min(last, step.ended_ms ?? last),
    }))
    .filter(({ from, to }) => from < to)
    .filter(({ from }, index, all) => from >= (all[index - 1]?.to ?? first));
}

/** From the first trial's start to the last one's end, of the first round if there are too many to label. */
export function openingWindow(steps: Step[], mostTrials: number): { from?: number; to?: number } {
  const all = steps.filter((step) => step.kind === "trial" && step.ended_ms);
  const trials =
    all.length > mostTrials ? all.filter(({ round }) => round === all[0]?.round).slice(0, mostTrials) : all;
  return { from: trials[0]?.started_ms ?? undefined, to: trials.at(-1)?.ended_ms ?? undefined };
}
