import type { components } from "./schema.gen";

export type Schemas = components["schemas"];

/** What showing a result takes, beside the result. */
export type About = Pick<Schemas["RunReport"], "run" | "layers" | "sync" | "variant_labels" | "workloads">;
export type Allowed = Schemas["Allowed-Output"];
export type BlockDevice = Schemas["BlockDevice-Output"];
export type Change = Schemas["Change"];
export type Comparison = Schemas["Comparison"];
export type Contents = Schemas["Contents"];
export type Diagnosis = Schemas["Diagnosis"];
export type Direction = Schemas["WatchedTable"]["direction"];
export type Item = Schemas["Item"];
export type Line = Schemas["Line"];
export type RunRow = Schemas["RunRow"];
export type Trace = Schemas["Trace"];
export type DeviceFlow = Schemas["DeviceFlow"];
export type Finding = Schemas["Finding"];
export type Host = Schemas["HostView"];
export type HostChoice = Schemas["HostChoice"];
export type Inventory = Schemas["Inventory-Output"];
export type LayerKind = Schemas["LayerKind"];
export type LayerOutline = Schemas["LayerOutline"];
export type LogLine = Schemas["LogLineView"];
export type Metric = Change["metric"];
export type PlanPreview = Schemas["PlanPreview"];
export type Result = Schemas["Result"];
export type Row = Schemas["Row"];
export type Run = Schemas["RunView"];
export type RunDefinition = Schemas["RunDefinition-Output"];
export type RunState = Run["state"];
export type Schedule = Schemas["ScheduleView"];
export type Series = Schemas["SeriesView"];
export type Step = Schemas["StepView"];
export type Sweep = Schemas["SweepResult"];
export type Sync = Schemas["SyncResult"];
export type TrialResult = Schemas["TrialResult"];
export type Workload = Schemas["Workload-Output"];

// Drafts hold what was typed, such as "16k" or half a number. Only the server judges them.
export type Fields = Record<string, unknown>;
export type LayerDraft = Fields & { id: string; kind: string; on: string[] };
export type TopologyDraft = { name: string; description: string; layers: LayerDraft[] };
export type WorkloadDraft = Fields & { name: string };
