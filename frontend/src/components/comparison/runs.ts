import type { Comparison } from "../../api/types";

/** A run keeps its colour whichever is the base. */
export const entryOf = ({ runs, base }: Comparison, id: number) => ({
  index: runs.findIndex((run) => run.id === id),
  title: `Run ${id}${id === base ? " (base)" : ""}`,
});

export const linesOf = ({ workloads }: Comparison) => workloads.flatMap((workload) => workload.lines);

export const lineInView = (comparison: Comparison, asked?: number): number =>
  asked !== undefined && linesOf(comparison)[asked] ? asked : comparison.opening_line;
