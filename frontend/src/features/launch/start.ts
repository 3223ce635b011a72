import { ApiError, api, queryClient, unwrap } from "../../api/client";
import { fillTemplate, hostsQuery, runQuery, workloadsQuery } from "../../api/queries";
import type { Fields } from "../../api/types";
import type { RunDraft } from "./draft";

type Source = { template?: string; topology?: number; workload?: number; run?: number; tune?: number; host?: string };
export type Start = { definition: RunDraft; note?: string | null; parameters?: Fields };

export async function startFrom({ template, topology, workload, run, tune, host }: Source): Promise<Start> {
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
  const [hosts, library] = await Promise.all([
    queryClient.fetchQuery(hostsQuery),
    queryClient.fetchQuery(workloadsQuery),
  ]);
  const able = hosts.find(({ inventory }) =>
    saved.topology.layers.every((layer) => inventory?.layer_kinds[layer.kind]?.length === 0),
  );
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
