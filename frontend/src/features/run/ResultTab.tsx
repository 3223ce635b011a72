import { Card, Group, SegmentedControl, SimpleGrid, Stack, Text, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { isActive } from "../../api/queries";
import type { Metric, Result, Run, Workload } from "../../api/types";
import { describeWorkload } from "../../components/describe";
import { TextLink } from "../../components/Links";
import { Empty, Loaded, Section } from "../../components/Page";
import { interval, signedPercent } from "../../lib/format";
import { ConvergenceChart, LatencyCurves } from "./Curves";
import { Findings, workloadAnchor } from "./Findings";
import { LoadCharts } from "./LoadCharts";
import { METRIC_KEYS, METRICS } from "./metrics";
import { resultQuery, useView } from "./queries";
import { ResultTable } from "./ResultTable";
import { SweepCharts } from "./SweepCharts";
import { SyncSection } from "./SyncSection";
import { VariantSelect } from "./VariantSelect";
import { Waterfall } from "./Waterfall";

const FINDINGS_IN_VIEW = 6;
const MOST_CURVES = 12;

export function ResultTab({ run }: { run: Run }) {
  const [view] = useView();
  const swept = run.variants.length > 1;
  const variant = swept && run.variants[view.variant ?? -1] ? view.variant : undefined;
  return (
    <Stack>
      {swept && (
        <Group>
          <VariantSelect run={run} all="All variants" />
        </Group>
      )}
      <Loaded query={useQuery(resultQuery(run, variant))}>
        {(result) =>
          result.rows.length + result.syncs.length > 0 ? (
            <Figures
              run={run}
              result={result}
              options={swept && variant === undefined ? [] : (run.variants[variant ?? 0]?.workloads ?? [])}
            />
          ) : (
            <Empty title="No trial has finished">
              {isActive(run.state)
                ? "Figures show here as each trial ends."
                : "The run ended before its first trial. Its steps and log say why."}
            </Empty>
          )
        }
      </Loaded>
    </Stack>
  );
}

function Figures({ run, result, options }: { run: Run; result: Result; options: Workload[] }) {
  const [view, show] = useView();
  const chosen = METRIC_KEYS.find((key) => key === view.metric);
  const workloads = result.workloads
    .map((each) => ({
      ...each,
      metric: chosen ?? each.primary_metric,
      rows: result.rows.filter((row) => row.workload === each.name),
    }))
    .filter((each) => each.rows.length > 0);
  const metrics = new Set(workloads.map((each) => each.metric));
  const answers = result.findings.filter((finding) => finding.tone !== "warning");
  const caveats = result.findings.filter((finding) => finding.tone === "warning");
  // Beside a sync, the trials of one member are evidence and not a comparison.
  const charted = workloads.filter(({ rows }) => !run.definition.sync || rows.length > 1);
  const curved = charted.filter(
    ({ rows }) => rows.length <= MOST_CURVES && rows.some((row) => row.latency_curve.length > 0),
  );
  const metricControl = (
    <SegmentedControl
      size="xs"
      aria-label="Metric"
      value={metrics.size === 1 ? [...metrics][0] : ""}
      onChange={(metric) => show({ metric: metric as Metric })}
      data={METRIC_KEYS.map((value) => ({ value, label: METRICS[value].title }))}
    />
  );
  const columns = { base: 1, md: Math.min(2, workloads.length) };
  return (
    <Stack>
      {answers.length > 0 && (
        <Card component="section" aria-label="Findings">
          {run.state !== "succeeded" && (
            <Text size="sm" c="dimmed" mb={6}>
              From the trials that have finished.
            </Text>
          )}
          <Findings lead findings={answers.slice(0, FINDINGS_IN_VIEW)} result={result} />
          {answers.length > FINDINGS_IN_VIEW && (
            <details style={{ marginTop: 6 }}>
              <summary style={{ marginBottom: 6 }}>{answers.length - FINDINGS_IN_VIEW} more</summary>
              <Findings findings={answers.slice(FINDINGS_IN_VIEW)} result={result} />
            </details>
          )}
        </Card>
      )}

      {result.syncs.length > 0 && (
        <div id={workloadAnchor(result, null)}>
          <SyncSection run={run} syncs={result.syncs} />
        </div>
      )}

      {result.sweep ? (
        <>
          {workloads.length > 0 && (
            <SweepCharts sweep={result.sweep} workloads={workloads} metricControl={metricControl} />
          )}
          <LoadCharts sweep={result.sweep} workloads={workloads} />
        </>
      ) : (
        charted.length > 0 && (
          <Section
            title={run.definition.sync ? "What the sync costs the application" : "What each layer costs"}
            lead={
              result.changes.length > 0 &&
              !run.definition.sync &&
              "From the bottom of the stack up. Colour marks the step from the layer beneath, and whiskers its 95% interval."
            }
            actions={metricControl}
          >
            <SimpleGrid cols={{ base: 1, md: Math.min(2, charted.length) }} spacing="xl">
              {charted.map(({ name, rows, metric }) => (
                <figure key={name} aria-label={`Loss chart of ${name}`} style={{ margin: 0 }}>
                  <Title order={3} className="wraps">
                    {name}
                  </Title>
                  <Waterfall result={result} rows={rows} metric={metric} />
                </figure>
              ))}
            </SimpleGrid>
          </Section>
        )
      )}

      {caveats.length > 0 && (
        <Section
          title="Caveats"
          actions={
            <TextLink to="/manual/$page" params={{ page: "checks" }}>
              About the checks
            </TextLink>
          }
        >
          <Findings findings={caveats} result={result} />
        </Section>
      )}

      {workloads.map(({ name, rows, metric, primary_metric }) => {
        const workload = options.find((each) => each.name === name);
        const drift = result.drifts.find((each) => each.workload === name);
        return (
          <div key={name} id={workloadAnchor(result, name)}>
            <Section
              title={name}
              lead={
                workload
                  ? describeWorkload(workload)
                  : result.sweep && "Each change is from the baseline, round by round."
              }
            >
              <ResultTable result={result} rows={rows} metric={metric} primary={primary_metric} />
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

      {curved.length > 0 && (
        <Section
          title="Latency percentiles"
          lead="Completion latency over all valid trials, as far into the tail as there are requests to tell."
        >
          <SimpleGrid cols={columns} spacing="xl">
            {curved.map(({ name, rows }) => (
              <div key={name}>
                <Title order={3} className="wraps">
                  {name}
                </Title>
                <LatencyCurves rows={rows} />
              </div>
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
              <div key={`${each.layer} ${each.workload}`}>
                <Title order={3} className="wraps">
                  {each.title}, {each.workload}: {each.steady ? "steady" : "not steady"}
                </Title>
                <ConvergenceChart convergence={each} />
              </div>
            ))}
          </SimpleGrid>
        </Section>
      )}

      <Group gap={4} c="dimmed">
        Better and worse need a 95% interval clear of zero and a change of over {result.threshold_percent}%.
        <TextLink to="/manual/$page" params={{ page: "method" }}>
          The method
        </TextLink>
        and
        <TextLink to="/manual/$page" params={{ page: "checks" }}>
          the checks
        </TextLink>
      </Group>
    </Stack>
  );
}
