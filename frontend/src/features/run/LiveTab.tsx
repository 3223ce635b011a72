import { Stack } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import type { Run, Schemas, Series } from "../../api/types";
import { Section } from "../../components/Page";
import { SampleCharts } from "../../components/result/SampleCharts";
import { SyncSection } from "../../components/result/SyncSection";
import { mergeSeries } from "../../components/result/samples";
import { FlowDiagram } from "./FlowDiagram";
import { aboutRun, LIVE_WINDOW_S, layersOf, logTailQuery, resultQuery, samplesQuery } from "./queries";
import { startOf, useDirection } from "./SamplesTab";
import { LogLines, StepLine } from "./StepsTab";
import { SyncRates } from "./SyncRates";

const LOG_TAIL = 6;

export function LiveTab({ run, streamed, flow }: { run: Run; streamed: Series[]; flow: Schemas["DeviceFlow"][] }) {
  const [direction, directionControl] = useDirection();
  const fetched = useQuery(samplesQuery(run.id, { last_s: LIVE_WINDOW_S })).data?.series;
  const series = useMemo(() => mergeSeries(fetched ?? [], streamed, LIVE_WINDOW_S * 1000), [fetched, streamed]);
  const log = useQuery(logTailQuery(run.id, LOG_TAIL)).data ?? [];
  const reached = run.steps.findLastIndex((step) => step.state !== "pending");
  const current = run.steps[reached];
  const latest = useQuery({ ...resultQuery(run), enabled: Boolean(run.definition?.sync) }).data?.syncs;
  const sync = latest?.find(
    (each) => each.round === current?.round && layersOf(run, each.variant) === layersOf(run, current.variant),
  );
  const nearby = run.steps.slice(Math.max(0, reached - 2)).slice(0, 6);
  const layers = layersOf(run, current?.variant);
  const wide = layers.filter((layer) => layer.on.length === 0).length > 2;
  const flowSection = (
    <Section title="Flow" lead="Each device over the last three seconds.">
      <FlowDiagram live layers={layers} flow={flow} />
    </Section>
  );
  return (
    <div className="with-aside">
      <Stack>
        {sync && <SyncSection about={aboutRun(run)} syncs={[sync]} />}
        <Section title="Samples" lead="The last two minutes. Trials are shaded." actions={directionControl}>
          <SampleCharts
            series={series}
            bucketMs={1000}
            startMs={startOf(run)}
            steps={run.steps}
            direction={direction}
          />
        </Section>
        {wide && flowSection}
        {log.length > 0 && (
          <Section title="Latest commands">
            <LogLines lines={log} run={run} />
          </Section>
        )}
      </Stack>
      <Stack>
        {sync && current?.kind === "sync" && <SyncRates key={current.index} run={run} />}
        <Section title={`Round ${current?.round ?? 1} of ${run.steps.at(-1)?.round}`}>
          <Stack gap={6}>
            {nearby.map((step) => (
              <StepLine key={step.index} step={step} run={run} />
            ))}
          </Stack>
        </Section>
        {!wide && flowSection}
      </Stack>
    </div>
  );
}
