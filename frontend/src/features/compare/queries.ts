import { keepPreviousData, queryOptions } from "@tanstack/react-query";
import { api, unwrap } from "../../api/client";
import type { Comparison, Schemas, Trace } from "../../api/types";
import { runIds } from "../../lib/runLists";

export type Answer = Comparison & { overlay: Trace[] | null };

export const requestOf = ({ runs, base, pairs = [] }: { runs?: string; base?: number; pairs?: unknown[] }) => ({
  runs: runIds(runs),
  base,
  oldest_first: true,
  pairs: pairs as Schemas["Pairing"][],
});

export const comparisonQuery = (body: ReturnType<typeof requestOf>) =>
  queryOptions({
    queryKey: ["comparison", body],
    queryFn: () =>
      unwrap(api.POST("/api/comparisons", { body, params: { query: { with_samples: true } } })) as Promise<Answer>,
    // Otherwise the page, once its scripts have loaded, asks again for what the router has just fetched.
    staleTime: 3000,
    placeholderData: keepPreviousData,
    enabled: body.runs.length > 1,
  });
