import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, queryOptions, useMutation, useQuery } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { ApiError, api, unwrap } from "./client";
import type { Fields, HostChoice, RunState, Schemas } from "./types";

/** Every host, without its inventory. */
export const hostsQuery = queryOptions({
  queryKey: ["hosts", "choices"],
  queryFn: () => unwrap(api.GET("/api/host-choices")),
  refetchInterval: ({ state }) => ((state.data?.length ?? 0) > 50 ? 15_000 : 3000),
});

export const hostQuery = (host_id: number) =>
  queryOptions({
    queryKey: ["hosts", host_id],
    queryFn: () => unwrap(api.GET("/api/hosts/{host_id}", { params: { path: { host_id } } })),
    refetchInterval: 3000,
  });

export const labelsOf = (hosts: Pick<HostChoice, "labels">[]): string[] =>
  [...new Set(hosts.flatMap(({ labels }) => labels))].toSorted();

export const hostStacksQuery = (host_id: number) =>
  queryOptions({
    queryKey: ["host-stacks", host_id],
    queryFn: () => unwrap(api.GET("/api/hosts/{host_id}/stacks", { params: { path: { host_id } } })),
    refetchInterval: 2000,
  });

export const layerKindsQuery = queryOptions({
  queryKey: ["layer-kinds"],
  queryFn: () => unwrap(api.GET("/api/layer-kinds")),
  staleTime: Number.POSITIVE_INFINITY,
});

export const topologiesQuery = queryOptions({
  queryKey: ["topologies"],
  queryFn: () => unwrap(api.GET("/api/topologies")),
});
export const workloadsQuery = queryOptions({
  queryKey: ["workloads"],
  queryFn: () => unwrap(api.GET("/api/workloads")),
});
export const formsQuery = queryOptions({
  queryKey: ["forms"],
  queryFn: () => unwrap(api.GET("/api/forms")),
  staleTime: Number.POSITIVE_INFINITY,
});

export const fillTemplate = (name: string, host?: string, parameters: Fields = {}) =>
  unwrap(api.GET("/api/templates/{name}", { params: { path: { name }, query: { ...parameters, host } } }));

export const runQuery = (run_id: number) =>
  queryOptions({
    queryKey: ["run", run_id, "detail"],
    queryFn: () => unwrap(api.GET("/api/runs/{run_id}", { params: { path: { run_id } } })),
  });

export const filterChoicesQuery = queryOptions({
  queryKey: ["run-filters"],
  queryFn: () => unwrap(api.GET("/api/run-filters")),
});

export const isActive = (state: RunState): boolean => ["queued", "running", "cancelling"].includes(state);

/** The server's verdict on a draft, shortly after each change. `current` says that it is about this very draft. */
export function useCheck<T>(name: string, draft: Fields, ask: (body: Fields) => Promise<T>, alsoOn?: unknown) {
  const text = JSON.stringify(draft);
  const [settled] = useDebouncedValue(text, 200);
  const query = useQuery({
    queryKey: [name, settled, alsoOn],
    queryFn: () => ask(JSON.parse(settled)),
    placeholderData: keepPreviousData,
    gcTime: 0,
    refetchOnWindowFocus: false,
    // After a network cut, nothing else would ask again until the next edit.
    refetchInterval: ({ state }) => (state.error instanceof ApiError && state.error.status === 0 ? 3000 : false),
  });
  return {
    data: query.data,
    error: query.error,
    current: settled === text && query.isSuccess && !query.isPlaceholderData,
  };
}

export const useTopologyCheck = (draft: Fields) =>
  useCheck("topology-check", draft, (body) => unwrap(api.POST("/api/topologies/check", { body })));

export const useWorkloadCheck = (draft: Fields) =>
  useCheck("workload-check", draft, (body) => unwrap(api.POST("/api/workloads/check", { body })));

export function useDiagnosing() {
  const navigate = useNavigate();
  return useMutation({
    mutationFn: (body: Schemas["DiagnosisRequest-Input"]) => unwrap(api.POST("/api/diagnoses", { body })),
    onSuccess: (run) => navigate({ to: "/runs/$runId", params: { runId: String(run.id) } }),
  });
}

export function useDiagnosingGroup() {
  const navigate = useNavigate();
  return useMutation({
    mutationFn: (body: Schemas["GroupDiagnosis"]) => unwrap(api.POST("/api/group-diagnoses", { body })),
    onSuccess: ({ id }) => navigate({ to: "/groups/$groupRunId", params: { groupRunId: String(id) } }),
  });
}

/** Overwrites no device, so there is nothing to confirm. */
export function useQuickStart(host?: string) {
  const navigate = useNavigate();
  return useMutation({
    mutationFn: async () => {
      const { definition } = await fillTemplate("quick-start", host);
      const { problems } = await unwrap(api.POST("/api/runs/preview", { body: definition }));
      if (problems[0]) throw new ApiError(problems[0].message, 422);
      return unwrap(api.POST("/api/runs", { body: { definition } }));
    },
    onSuccess: (run) => navigate({ to: "/runs/$runId", params: { runId: String(run.id) } }),
  });
}
