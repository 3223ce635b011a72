import type { Fields, LayerDraft, Metric, TopologyDraft, WorkloadDraft } from "../../api/types";

export type AxisDraft = { layers: string[]; setting: string; values: unknown[] };
export type SweepDraft = Fields & { axes: AxisDraft[]; alternatives: TopologyDraft[] };

export type ObjectiveDraft = {
  workload?: string | null;
  job?: string | null;
  metric: Metric;
  at_most?: number | string | null;
  at_least?: number | string | null;
};

export type LoadDraft = { layer: string; workload?: string | null; role?: string };
export type ContentionDraft = {
  loads: LoadDraft[];
  cap_percents?: (number | string)[];
  caps_bytes_per_s?: (number | string)[];
  weights?: boolean;
  apart?: string | null;
};

export type TuningDraft = {
  goal?: string | null;
  workload?: string | null;
  budget_s?: number | string;
  leave_alone?: string[];
  may_trade?: string[];
  ranges?: Record<string, unknown[]>;
};

export type RunDraft = Fields & {
  name: string;
  host: string | null;
  topology: TopologyDraft;
  bindings: Record<string, string>;
  workloads: WorkloadDraft[];
  objectives?: ObjectiveDraft[];
  search_load?: boolean;
  measure: string[] | null;
  through: string;
  rounds: number | string | null;
  layouts?: Fields | null;
  precision?: Fields | null;
  sweep?: SweepDraft | null;
  sync?: Fields | null;
  contention?: ContentionDraft | null;
  tuning?: TuningDraft | null;
};

/** Merges changes into the draft. */
export type Update = (changes: Partial<RunDraft>) => void;

/** Those of the topology, and those that only an alternative has. Layers with one id share a binding. */
export function allLayers({ topology, sweep }: RunDraft): LayerDraft[] {
  const layers = [topology, ...(sweep?.alternatives ?? [])].flatMap((each) => each.layers);
  return layers.filter((layer, index) => layers.findIndex((each) => each.id === layer.id) === index);
}

/** Drops the bindings of layers that are gone. */
export function withLiveBindings(draft: RunDraft): RunDraft {
  const ids = allLayers(draft).map((layer) => layer.id);
  return { ...draft, bindings: Object.fromEntries(Object.entries(draft.bindings).filter(([id]) => ids.includes(id))) };
}

/** What a template's size and runtime come to in each of its workloads. */
export function scaleOf([workload]: WorkloadDraft[]): Fields {
  if (!workload) return {};
  const { region_bytes, stop, runtime_s, ramp_s } = workload;
  return { region_bytes, stop, runtime_s, ramp_s };
}
