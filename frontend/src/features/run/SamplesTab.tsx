import { NativeSelect, SegmentedControl } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { isActive } from "../../api/queries";
import type { Run } from "../../api/types";
import { Loaded, Section } from "../../components/Page";
import {
  chartedColumns,
  DIRECTIONS,
  type Direction,
  describeSamples,
  SampleCharts,
} from "../../components/result/SampleCharts";
import { openingWindow } from "../../components/result/samples";
import { useView, type View } from "../../components/result/view";
import { samplesQuery } from "./queries";

const REDUCTIONS = ["mean", "min", "max"] as const;
const MOST_OPENING_TRIALS = 16;

export const startOf = (run: Run): number => Date.parse(run.started_at ?? run.created_at);

/** A `from` of 0 is the whole run. */
export function samplesWindow(run: Run, { from, to }: View): Pick<View, "from" | "to"> {
  if (from !== undefined || isActive(run.state) || run.definition?.sync) return { from: from || undefined, to };
  return openingWindow(run.steps, MOST_OPENING_TRIALS);
}

export function useDirection() {
  const [view, show] = useView();
  const direction: Direction = DIRECTIONS.find((each) => each === view.direction) ?? "both";
  const control = (
    <SegmentedControl
      size="xs"
      aria-label="Direction"
      value={direction}
      onChange={(value) => show({ direction: value === "both" ? undefined : value })}
      data={[
        { value: "both", label: "All I/O" },
        { value: "read", label: "Reads" },
        { value: "write", label: "Writes" },
      ]}
    />
  );
  return [direction, control] as const;
}

export function SamplesTab({ run }: { run: Run }) {
  const [view, show] = useView();
  const [direction, directionControl] = useDirection();
  const reduce = REDUCTIONS.find((each) => each === view.reduce);
  const { from, to } = samplesWindow(run, view);
  const samples = useQuery({
    ...samplesQuery(run.id, { from_ms: from, to_ms: to, reduce, column: chartedColumns(direction) }),
    refetchInterval: isActive(run.state) && !view.to && 5000,
  });
  const bucketMs = samples.data?.bucket_ms ?? 1000;

  const rounds = [...new Set(run.steps.filter((step) => step.started_ms).map((step) => step.round))].map((round) => {
    const steps = run.steps.filter((step) => step.round === round);
    return { value: `${steps[0]?.started_ms} ${steps.at(-1)?.ended_ms ?? ""}`, label: `Round ${round}` };
  });
  const window = view.from === undefined ? "" : `${view.from} ${view.to ?? ""}`;
  const openingEnd = samplesWindow(run, {}).to;
  const hasMore = run.steps.some((step) => step.kind === "trial" && (step.ended_ms ?? 0) > (openingEnd ?? 0));
  const opening = openingEnd === undefined ? "From the start" : hasMore ? "The first trials" : "All trials";
  const windows = [{ value: "", label: opening }, { value: "0 ", label: "The whole run" }, ...rounds];
  const zoomed = !windows.some((each) => each.value === window) ? [{ value: window, label: "Zoomed in" }] : [];
  const choose = (value: string) => {
    const [from, to] = value.split(" ").map((each) => (each ? Number(each) : undefined));
    show({ from, to });
  };
  return (
    <Section
      title="Samples"
      lead={`${describeSamples(samples.data, reduce)}. Trials are shaded, and set the scales. Drag to zoom in.`}
      actions={
        <>
          {bucketMs > 1000 && (
            <SegmentedControl
              size="xs"
              aria-label="Reduction"
              data={[...REDUCTIONS]}
              value={reduce ?? "mean"}
              onChange={(value) => show({ reduce: value === "mean" ? undefined : value })}
            />
          )}
          {directionControl}
          <NativeSelect
            size="xs"
            aria-label="Window"
            data={[...windows, ...zoomed]}
            value={window}
            onChange={({ target }) => choose(target.value)}
          />
        </>
      }
    >
      <Loaded query={samples}>
        {({ series, peak }) => (
          <SampleCharts
            series={series}
            peak={peak}
            bucketMs={bucketMs}
            startMs={startOf(run)}
            steps={run.steps}
            direction={direction}
            firstLarge="IOPS"
            onZoom={(from, to) => show({ from, to })}
          />
        )}
      </Loaded>
    </Section>
  );
}
