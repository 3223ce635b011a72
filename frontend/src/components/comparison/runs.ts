import type { Comparison } from "../../api/types";

/** A run keeps its colour whichever is the base. */
export const entryOf = ({ runs, base }: Comparison, id: number) => ({
  index: runs.findIndex((run) => run.id === id),
  title: `Run ${id}${id === base ? " (base)" : ""}`,
});

export const linesOf = ({ workloads }: Comparison) => workloads.flatMap((workload) => workload.lines);

/** Until the user picks one: the first workload's highest layer that several runs have. */
export function lineInView(comparison: Comparison, asked?: number): number {
  const lines = linesOf(comparison);
  if (asked !== undefined && lines[asked]) return asked;
  const workload = lines.find((line) => line.cells.length > 1)?.workload;
  return Math.max(
    0,
    lines.findLastIndex((line) => line.workload === workload && line.cells.length > 1),
  );
}
