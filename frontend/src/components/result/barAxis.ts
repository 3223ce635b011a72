import type { Metric } from "../../api/types";
import { ticksUpTo, type Unit } from "../../lib/format";
import { commonUnit } from "./metrics";

type Bar = { value?: number; ends: number[] };

// Further apart than this, a common axis would flatten the smallest chart.
const MOST_SPREAD = 2.5;

function reach(bars: Bar[]): number {
  const largest = Math.max(0, ...bars.map(({ value }) => value ?? 0));
  // One wild interval must not flatten the chart.
  return Math.max(largest, ...bars.flatMap(({ ends }) => ends).filter((end) => end < 1.25 * largest));
}

/** Charts of like size share an axis, so that the eye can compare their bars. */
export function barAxis(metric: Metric, own: Bar[], others: Bar[][]): { unit: Unit; ticks: number[] } {
  const reaches = [own, ...others].map(reach).filter((each) => each > 0);
  const charts = Math.max(...reaches) <= MOST_SPREAD * Math.min(...reaches) ? [own, ...others] : [own];
  const values = charts.flat().map(({ value }) => value);
  const unit = commonUnit(metric, values);
  return { unit, ticks: ticksUpTo(Math.max(...charts.map(reach)), unit.size) };
}
