import type { Inventory, RunRow, Workload } from "../api/types";
import { counted, duration, moment, size } from "../lib/format";

export function describeWorkload(workload: Workload): string {
  const { read_percent: reads } = workload;
  const direction = reads === 100 ? "reads" : reads === 0 ? "writes" : `${reads}% reads`;
  const length =
    workload.stop === "time" ? `${workload.runtime_s} s` : `${size(workload.io_bytes ?? workload.region_bytes)} moved`;
  return [
    `${size(workload.block_size_bytes)} ${workload.pattern} ${direction}`,
    `${counted(workload.jobs, "job")} at depth ${workload.depth}`,
    `${size(workload.region_bytes)} region`,
    length,
    ...(workload.direct ? [] : ["buffered"]),
    ...(workload.sync === "none" ? [] : [workload.sync]),
  ].join(" · ");
}

export function describeRun({
  id,
  summary: { hosts },
  imported,
  diagnosis,
  author,
  created_at,
  started_at,
  ended_at,
  paused_s,
}: RunRow): string {
  const took =
    started_at && ended_at && duration(Math.max(0, (Date.parse(ended_at) - Date.parse(started_at)) / 1000 - paused_s));
  return [
    `Run ${id}${hosts.length ? ` on ${hosts.join(hosts.length > 2 ? ", " : " and ")}` : ""}`,
    `${imported ? "imported" : diagnosis ? "watched" : "launched"} by ${author}, ${moment(created_at)}`,
    ...(took ? [`took ${took}${paused_s ? `, not counting a pause of ${duration(paused_s)}` : ""}`] : []),
  ].join(" · ");
}

export function hostFacts(inventory: Inventory): Record<string, string | null> {
  return {
    System: inventory.os,
    Kernel: inventory.kernel,
    CPU: `${inventory.cpu_count} × ${inventory.cpu_model}`,
    Governor: inventory.cpu_governor ?? "none reported",
    Memory: `${size(inventory.memory_bytes)}, ${counted(inventory.numa_nodes, "NUMA node")}`,
    fio: inventory.tools.fio ?? "not installed",
    Worker: `${inventory.worker_version}, ${inventory.root ? "as root" : "not as root"}`,
  };
}
