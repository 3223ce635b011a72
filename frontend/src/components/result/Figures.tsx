import { SimpleGrid, Stack, Text } from "@mantine/core";
import { type CSSProperties, type ReactNode, useRef, useState } from "react";
import { flushSync } from "react-dom";
import type { About, Finding, Result } from "../../api/types";
import { interval, signedPercent } from "../../lib/format";
import { describeWorkload } from "../describe";
import { Section } from "../Page";
import { CapacityCharts } from "./CapacityCharts";
import { ChartFigure } from "./ChartFigure";
import { ClientCharts, ClientTable } from "./ClientCharts";
import { Configuration } from "./Configuration";
import { CostDiagram } from "./CostDiagram";
import { ConvergenceChart, LatencyCurves } from "./Curves";
import { Answers, Caveats, Rules, scrollToWorkload, workloadAnchor } from "./Findings";
import { FoldedAway } from "./FoldedAway";
import { LoadCharts } from "./LoadCharts";
import { useMetric } from "./MetricControl";
import { curveTitle } from "./metrics";
import { NeighbourCharts } from "./NeighbourCharts";
import { Objectives } from "./Objectives";
import { Ranking } from "./Ranking";
import { ResultTable } from "./ResultTable";
import { SweepCharts } from "./SweepCharts";
import { SyncSection } from "./SyncSection";
import { SearchSteps, TunedSettings } from "./TuningTables";
import { useView } from "./view";
import { Waterfall } from "./Waterfall";

const MOST_CURVES = 12;

const CHARTS = {
  layers: {
    title: "What each layer costs",
    lead: "From the bottom of the stack up. Colour marks the step from the layer beneath, and whiskers its 95% interval.",
  },
  variants: {
    title: "How the variants compare",
    lead: "Colour marks the step from the first variant, and whiskers its 95% interval.",
  },
  tuning: {
    title: "Before and after",
    lead: "Colour marks the change in fresh trials, and whiskers its 95% interval.",
  },
  sync: { title: "What the sync costs the application", lead: "" },
};

/** Its rows are the layers of one stack. */
export const showsLayers = ({ layers, sync }: About, { sweep, capacity, contention, tuning }: Result): boolean =>
  layers.length > 0 && !(sync || sweep || capacity || contention || tuning);

type Fold = readonly [isOpen: boolean, setOpen: (isOpen: boolean) => void];
type Props = { about: About; result: Result; next?: ReactNode; brief?: ReactNode; fold?: Fold };

/** `next` offers what to do about the findings, and `brief` tells a reviewer what was measured.
 * Without `fold`, all but the answer and its chart begins folded away. */
export function Figures({ about, result, next, brief, fold }: Props) {
  const root = useRef<HTMLDivElement>(null);
  const [, show, frozen] = useView();
  const { contention, tuning } = result;
  const measured = result.workloads
    .filter(({ name }) => name === (contention?.total ?? name))
    .map((each) => ({ ...each, rows: result.rows.filter((row) => row.workload === each.name) }))
    .filter((each) => each.rows.length > 0);
  const [metricFor, metricControl] = useMetric(measured);
  const workloads = measured.map((each) => ({ ...each, metric: metricFor(each) }));
  const { run } = about;
  // A link that an older release made has none.
  const ranking = result.ranking ?? [];
  const ownFold = useState(false);
  const [isOpen, setOpen] = fold ?? ownFold;
  const toEvidence = ({ step, variant, workload }: Finding) => {
    if (step !== null) return show({ trial: step });
    if (result.sweep && variant !== null && !frozen) return show({ variant });
    flushSync(() => setOpen(true));
    scrollToWorkload(root.current, result, workload);
  };
  const ofVariants = run.imported && run.summary.dimensions.length > 0;
  const firstColumn = tuning
    ? "Stack"
    : contention
      ? "Scenario"
      : result.capacity
        ? "Load"
        : result.sweep || ofVariants
          ? "Variant"
          : "Layer";
  const chart = CHARTS[tuning ? "tuning" : about.sync ? "sync" : ofVariants ? "variants" : "layers"];
  // Beside a sync, the trials of one member are evidence and not a comparison.
  const charted = workloads.filter(({ rows }) => !about.sync || rows.length > 1);
  const curved = charted
    .filter(({ rows }) => rows.length <= MOST_CURVES)
    .flatMap(({ name, rows }) => [
      { title: `${name}: sync time`, rows, kind: "sync_curve" as const },
      { title: name, rows, kind: "latency_curve" as const },
    ])
    .filter(({ rows, kind }) => rows.some((row) => row[kind].length > 0));
  const timed = `Latency${curved.some(({ kind }) => kind === "sync_curve") ? " and sync time" : ""}`;
  const columns = { base: 1, md: Math.min(2, workloads.length) };
  const answers = (
    <Answers
      findings={result.findings}
      toEvidence={toEvidence}
      next={next}
      withWarnings
      note={run.state !== "succeeded" && "From the trials that have finished."}
    />
  );
  const steps = charted.length > 0 && !result.sweep && !result.capacity && !contention && (
    <Section title={chart.title} lead={result.changes.length > 0 && chart.lead} actions={metricControl}>
      <SimpleGrid type="container" cols={{ base: 1, "960px": Math.min(2, charted.length) }} spacing="xl">
        {charted.map(({ name, rows, metric }) => (
          <ChartFigure key={name} label={`Loss chart of ${name}`} title={name}>
            <Waterfall result={result} rows={rows} metric={metric} among={charted} />
          </ChartFigure>
        ))}
      </SimpleGrid>
    </Section>
  );
  const objectives = <Objectives objectives={result.objectives} first={firstColumn} />;
  const isOfObjectives = !result.sweep && !result.capacity && !contention && !tuning;
  const loadCharts = result.sweep && <LoadCharts sweep={result.sweep} workloads={workloads} />;
  const isOfLoads = result.sweep?.curves.some(({ variants }) => variants.length > 1) || result.sweep?.p99_limit_us;
  const sweepCharts = result.sweep && workloads.length > 0 && (
    <SweepCharts sweep={result.sweep} workloads={workloads} metricControl={metricControl} />
  );
  return (
    <Stack ref={root}>
      {showsLayers(about, result) ? (
        <div className="with-aside" style={{ "--aside": "30rem" } as CSSProperties}>
          <Stack>
            {answers}
            {steps}
          </Stack>
          <CostDiagram layers={about.layers} result={result} workloads={workloads} />
        </div>
      ) : (
        answers
      )}

      {ranking.length > 0 && <Ranking ranking={ranking} />}

      {result.capacity && <CapacityCharts capacity={result.capacity} objectives={result.objectives} />}

      {isOfObjectives && objectives}

      {result.syncs.length > 0 && (
        <div {...workloadAnchor(result, null)}>
          <SyncSection about={about} syncs={result.syncs} />
        </div>
      )}

      {contention?.total && <ClientCharts contention={contention} totals={workloads[0]?.rows ?? []} />}
      {contention && !contention.total && <NeighbourCharts result={result} workloads={workloads} />}

      {ranking.length === 0 && sweepCharts}
      {isOfLoads && loadCharts}
      {!showsLayers(about, result) && steps}

      {tuning && <TunedSettings tuning={tuning} />}
      {tuning && <Configuration advice={result.configuration} />}

      <FoldedAway title="All figures, and what was measured" isOpen={isOpen} setOpen={setOpen}>
        {!isOfObjectives && objectives}
        {ranking.length > 0 && sweepCharts}
        {!isOfLoads && loadCharts}
        {!tuning && <Configuration advice={result.configuration} />}
        {tuning && <SearchSteps tuning={tuning} />}

        {brief}

        <Caveats onlySmall findings={result.findings} toEvidence={toEvidence} />

        {workloads.map(({ name, rows, metric, primary_metric }) => {
          const workload = about.workloads.find((each) => each.name === name);
          const ranAnother = result.findings.some((each) => each.code === "other-load" && each.workload === name);
          const stated = workload && describeWorkload(workload);
          const described = ranAnother ? `Stated as: ${stated}. fio ran another load: see the caveats above.` : stated;
          const drift = result.drifts.find((each) => each.workload === name);
          return (
            <div key={name} {...workloadAnchor(result, name)}>
              <Section
                title={name}
                lead={workload ? described : result.sweep && "Each change is from the baseline, round by round."}
              >
                <ResultTable first={firstColumn} result={result} rows={rows} metric={metric} primary={primary_metric} />
                {drift && (
                  <Text size="xs" c="dimmed" mt="xs">
                    Control: measured again after each teardown, {rows.find((row) => row.layer === drift.layer)?.title}{" "}
                    differed by {signedPercent(drift.change_percent)}
                    {drift.interval_percent && ` (${interval(drift.interval_percent)})`}
                    {drift.moved && ", which is a real drift"}.
                  </Text>
                )}
              </Section>
            </div>
          );
        })}

        {contention?.total && <ClientTable contention={contention} />}

        {curved.length > 0 && (
          <Section
            title="Latency percentiles"
            lead={
              run.imported
                ? `${timed}, as fio printed it.`
                : `${timed} over all valid trials, as far into the tail as there are requests to tell.`
            }
          >
            <SimpleGrid cols={{ base: 1, md: Math.min(2, curved.length) }} spacing="xl">
              {curved.map(({ title, rows, kind }) => (
                <ChartFigure key={title} label={`Latency percentiles of ${title}`} title={title}>
                  <LatencyCurves
                    curves={rows.map((row, index) => ({
                      title: curveTitle(row.title, row, kind),
                      index,
                      points: row[kind],
                    }))}
                  />
                </ChartFigure>
              ))}
            </SimpleGrid>
          </Section>
        )}

        {result.convergence.length > 0 && (
          <Section
            title="The way to steady state"
            lead="Steady means that the last five passes span at most 20% of their mean, and drift by at most 10%."
          >
            <SimpleGrid cols={columns} spacing="xl">
              {result.convergence.map((each) => (
                <ChartFigure
                  key={`${each.layer} ${each.workload}`}
                  label={`Convergence of ${each.title} on ${each.workload}`}
                  title={`${each.title}, ${each.workload}: ${each.steady ? "steady" : "not steady"}`}
                >
                  <ConvergenceChart convergence={each} />
                </ChartFigure>
              ))}
            </SimpleGrid>
          </Section>
        )}

        <Rules thresholdPercent={result.threshold_percent} />
      </FoldedAway>
    </Stack>
  );
}
