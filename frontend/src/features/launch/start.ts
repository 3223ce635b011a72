import { ApiError, api, queryClient, unwrap } from "../../api/client";
import { fillTemplate, hostsQuery, runQuery, workloadsQuery } from "../../api/queries";
import type { Fields, Schedule } from "../../api/types";
import type { RunDraft } from "./draft";

type Source = {
  template?: string;
  topology?: number;
  workload?: number;
  run?: number;
  tune?: number;
  schedule?: number;
  host?: string;
};
export type Start = { definition: RunDraft; note?: string | null; parameters?: Fields; schedule?: Schedule };

export async function startFrom({ template, topology, workload, run, tune, schedule, host }: Source): Promise<Start> {
  if (schedule) {
    const params = { path: { schedule_id: schedule } };
    const saved = await unwrap(api.GET("/api/schedules/{schedule_id}", { params }));
    if (!saved.work.run) throw new ApiError(`Schedule ${schedule} is of a diagnosis. Edit it under Schedules.`, 409);
    return { definition: saved.work.run, schedule: saved };
  }
  if (tune) {
    const definition = await unwrap(api.GET("/api/runs/{run_id}/tuning", { params: { path: { run_id: tune } } }));
    const differs = definition.tuning?.rebuilt;
    return { definition, note: differs && `This rebuilds the diagnosed stack on spare disks. ${differs}` };
  }
  if (run) {
    const { definition } = await queryClient.fetchQuery(runQuery(run));
    if (!definition) throw new ApiError(`Run ${run} was imported from text, so it has no stack to build again.`, 404);
    return { definition };
  }
  if (template) return fillTemplate(template, host);
  const saved = await unwrap(
    api.GET("/api/topologies/{topology_id}", { params: { path: { topology_id: topology ?? 0 } } }),
  );
  const builds = [...new Set(saved.topology.layers.map(({ kind }) => kind))];
  const [[able], hosts, library] = await Promise.all([
    unwrap(api.GET("/api/host-choices", { params: { query: { builds } } })),
    queryClient.fetchQuery(hostsQuery),
    queryClient.fetchQuery(workloadsQuery),
  ]);
  const chosen = library.saved.filter(({ id }) => id === workload);
  const workloads = (workload === undefined ? library.presets.slice(0, 2) : chosen).map((each) => each.workload);
  return {
    note: workloads.length === 0 ? "The workload in this link has been deleted. Add one below." : null,
    definition: {
      name: "",
      host: (able ?? hosts[0])?.name ?? null,
      topology: saved.topology,
      bindings: {},
      workloads,
      measure: null,
      through: "raw",
      rounds: null,
    },
  };
}
