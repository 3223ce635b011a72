import type { Change, Metric, Result, Row } from "../../api/types";
import { byteUnit, exact, MISSING, number, signedPercent, timeUnit, type Unit } from "../../lib/format";

export const METRICS: Record<Metric, { title: string; exactUnit: string }> = {
  iops: { title: "IOPS", exactUnit: "IOPS" },
  bw_bytes_per_s: { title: "Throughput", exactUnit: "bytes/s" },
  lat_mean_us: { title: "Mean latency", exactUnit: "µs" },
  clat_p99_us: { title: "p99 latency", exactUnit: "µs" },
};
export const METRIC_KEYS = Object.keys(METRICS) as Metric[];

/** One unit for values that are compared. */
export function commonUnit(metric: Metric, values: (number | undefined)[]): Unit {
  const known = values.filter((value) => value !== undefined);
  if (metric === "iops") return { name: "IOPS", size: 1 };
  if (metric !== "bw_bytes_per_s") return timeUnit(known.length ? Math.min(...known) : 0);
  const unit = byteUnit(Math.max(0, ...known));
  return { ...unit, name: `${unit.name}/s` };
}

export const scaled = (value: number | undefined, unit: Unit): string =>
  value === undefined ? MISSING : number(value / unit.size);
export const exactly = (value: number | undefined, metric: Metric): string | undefined =>
  value === undefined ? undefined : `${exact(value)} ${METRICS[metric].exactUnit}`;

export const changeOf = (result: Result, row: Row, metric: Metric): Change | undefined =>
  result.changes.find((each) => each.layer === row.layer && each.workload === row.workload && each.metric === metric);

export function verdictText({ verdict, interval_percent: interval }: Change): string {
  if (verdict !== "no-difference" || !interval) return verdict.replaceAll("-", " ");
  return `no difference found, within ±${signedPercent(Math.max(...interval.map(Math.abs))).replace("+", "")}`;
}

export const verdictColour = ({ verdict }: Change): string =>
  verdict === "better" || verdict === "worse" ? `var(--${verdict})` : "var(--mantine-color-dimmed)";
