import type { Schemas, Workload } from "../../api/types";

export type Entry = {
  group: string;
  title: string;
  note: string | null;
  workloads: Workload[];
  isPreset: boolean;
};

/** One entry adds all the parts of a preset. Each saved workload has its own, under its own name. */
export function entriesOf({ saved, presets }: Pick<Schemas["WorkloadLibrary"], "saved" | "presets">): Entry[] {
  const own = saved.map(({ workload }) => workload);
  const entry = (title: string, workloads: Workload[], note: string | null = null) => ({
    group: "Saved",
    title,
    note,
    workloads,
    isPreset: false,
  });
  const sets = [...new Set(own.flatMap(({ together }) => together || []))].flatMap((name) => {
    const parts = own.filter(({ together }) => together === name);
    return parts.length > 1 ? entry(name, parts, `all ${parts.length}, together`) : [];
  });
  const ready = presets.flatMap(({ group, workload, stands_for }) => {
    const parts = presets
      .map((preset) => preset.workload)
      .filter((each) => each === workload || (workload.together && each.together === workload.together));
    const title = (parts.length > 1 && workload.together) || workload.name;
    return parts[0] === workload ? { ...entry(title, parts, stands_for), group, isPreset: true } : [];
  });
  return [...own.map((workload) => entry(workload.name, [workload])), ...sets, ...ready];
}
