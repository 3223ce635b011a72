import { keepPreviousData, queryOptions, useQuery } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { api, queryClient, unwrap } from "../../api/client";
import { isActive, runQuery } from "../../api/queries";
import type { About, LogLine, Result, Run, Schemas, Series } from "../../api/types";
import { mergeSeries } from "../../components/result/samples";

export const LIVE_WINDOW_S = 120;
const LOG_PAGE = 2000;

const path = (run_id: number) => ({ path: { run_id } });

export const resultQuery = ({ id, state, definition }: Run, variant?: number) =>
  queryOptions({
    queryKey: ["run", id, "result", variant],
    queryFn: () =>
      unwrap(api.GET("/api/runs/{run_id}/result", { params: { ...path(id), query: { variant } } })) as Promise<Result>,
    // A sync moves on between trials too.
    refetchInterval: definition?.sync && isActive(state) ? 4000 : false,
  });

/** A search has a variant for each load that it might have tried. */
export const isSweep = (run: Run) => run.variants.length > 1 && !run.definition?.search_load;

export const aboutRun = (run: Run, variant?: number): About => ({
  run,
  layers: layersOf(run, variant),
  sync: run.definition?.sync ?? null,
  variant_labels: run.variants.map((each) => each.label),
  workloads: run.variants.length > 1 && variant === undefined ? [] : (run.variants[variant ?? 0]?.workloads ?? []),
});

export const stepAt = (run: Run, index?: number | null) => run.steps.find((step) => step.index === index);

/** The layers of the stack that a variant is measured on. */
export const layersOf = (run: Run, variant = 0) => run.builds[run.variants[variant]?.build ?? 0] ?? run.layers;

export type Window = {
  from_ms?: number;
  to_ms?: number;
  last_s?: number;
  reduce?: "mean" | "min" | "max";
  column?: string[];
};

export const samplesQuery = (id: number, query: Window) =>
  queryOptions({
    queryKey: ["run", id, "samples", query],
    queryFn: () => unwrap(api.GET("/api/runs/{run_id}/samples", { params: { ...path(id), query } })),
    placeholderData: keepPreviousData,
    gcTime: 10_000,
  });

export const logTailQuery = (id: number, last: number) =>
  queryOptions({
    queryKey: ["run", id, "log", last],
    queryFn: () => unwrap(api.GET("/api/runs/{run_id}/log", { params: { ...path(id), query: { last } } })),
    // The stream refreshes it at each step.
    refetchInterval: 15_000,
  });

export function useLog(run: Run) {
  const queryKey = ["run", run.id, "log"];
  return useQuery({
    queryKey,
    queryFn: async () => {
      const lines = [...(queryClient.getQueryData<LogLine[]>(queryKey) ?? [])];
      for (;;) {
        const query = { after: lines.at(-1)?.id };
        const more = await unwrap(api.GET("/api/runs/{run_id}/log", { params: { ...path(run.id), query } }));
        lines.push(...more);
        if (more.length < LOG_PAGE) return lines;
      }
    },
    refetchInterval: isActive(run.state) && 3000,
  });
}

const trialsInBatches = ({ trials_done, trials_per_batch }: Run["progress"]) =>
  trials_done - (trials_done % trials_per_batch);

function withUpdates(steps: Run["steps"], updates: Run["steps"]) {
  const byIndex = new Map(updates.map((step) => [step.index, step]));
  return steps.map((step) => byIndex.get(step.index) ?? step);
}

/** Follows a run while it lasts. Returns the newest samples and flow, and whether the stream is down. */
export function useRunStream(run: Run) {
  const [streamed, setStreamed] = useState<Series[]>([]);
  const [flow, setFlow] = useState<Schemas["DeviceFlow"][]>([]);
  const [broken, setBroken] = useState(false);
  const latest = useRef(run.progress);
  const { id } = run;
  const active = isActive(run.state);

  useEffect(() => {
    if (!active) return;
    const refresh = (...part: string[]) => void queryClient.invalidateQueries({ queryKey: ["run", id, ...part] });
    let source: EventSource;
    let retry: number | undefined;
    let missed = false;
    const connect = () => {
      source = new EventSource(`/api/runs/${id}/events?since=${latest.current.revision}`);
      source.onmessage = (event) => {
        const { progress, series, flow, steps } = JSON.parse(event.data) as Schemas["Update"];
        const before = latest.current;
        latest.current = progress;
        setBroken(false);
        setFlow(flow);
        if (!isActive(progress.state)) source.close();
        if (missed || !isActive(progress.state)) {
          missed = false;
          return refresh();
        }
        queryClient.setQueryData(
          runQuery(id).queryKey,
          (known) => known && { ...known, state: progress.state, progress, steps: withUpdates(known.steps, steps) },
        );
        if (series.length > 0) setStreamed((known) => mergeSeries(known, series, LIVE_WINDOW_S * 1000));
        const missedSteps = progress.steps_done - before.steps_done >= steps.length && steps.length > 0;
        if (missedSteps || progress.step_count !== before.step_count) refresh("detail");
        if (progress.activity !== before.activity || progress.steps_done !== before.steps_done) refresh("log");
        if (trialsInBatches(progress) !== trialsInBatches(before)) refresh("result");
      };
      // The browser gives up for good after an error status, such as a proxy's 502, so we reconnect ourselves.
      source.onerror = () => {
        source.close();
        missed = true;
        setBroken(true);
        retry = window.setTimeout(connect, 2000);
      };
    };
    connect();
    return () => {
      source.close();
      window.clearTimeout(retry);
    };
  }, [id, active]);

  return { streamed, flow, broken: broken && active };
}
