import type { Fields, TopologyDraft, WorkloadDraft } from "../../api/types";

export type RunDraft = Fields & {
  name: string;
  host: string | null;
  topology: TopologyDraft;
  bindings: Record<string, string>;
  workloads: WorkloadDraft[];
  measure: string[] | null;
  through: string;
  rounds: number | string;
  precision?: Fields | null;
};

/** Merges changes into the draft. */
export type Update = (changes: Partial<RunDraft>) => void;
