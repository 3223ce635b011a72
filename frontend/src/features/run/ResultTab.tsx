import { Card, Group, SegmentedControl, SimpleGrid, Stack, Text, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { isActive } from "../../api/queries";
import type { Metric, Result, Run } from "../../api/types";
import { describeWorkload } from "../../components/describe";
import { TextLink } from "../../components/Links";
import { Empty, Loaded, Section } from "../../components/Page";
import { interval, signedPercent } from "../../lib/format";
import { ConvergenceChart, LatencyCurves } from "./Curves";
import { Findings, workloadAnchor } from "./Findings";
import { METRIC_KEYS, METRICS } from "./metrics";
import { resultQuery, useView } from "./queries";
import { ResultTable } from "./ResultTable";
import { Waterfall } from "./Waterfall";

const FINDINGS_IN_VIEW = 6;

export function ResultTab({ run }: { run: Run }) {
  return (
    <Loaded query={useQuery(resultQuery(run.id))}>
      {(result) =>
        result.rows.length > 0 ? (
          <Figures run={run} result={result} />
        ) : (
          <Empty title="No trial has finished">
            {isActive(run.state)
              ? "Figures show here as each trial ends."
              : "The run ended before its first trial. Its steps and log say why."}
          </Empty>
        )
      }
    </Loaded>
  );
}

function Figures({ run, result }: { run: Run; result: Result }) {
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

      <Section
        title="What each layer costs"
        lead={
          result.changes.length > 0 &&
          "From the bottom of the stack up. Colour marks the step from the layer beneath, and whiskers its 95% interval."
        }
        actions={
          <SegmentedControl
            size="xs"
            aria-label="Metric"
            value={metrics.size === 1 ? [...metrics][0] : ""}
            onChange={(metric) => show({ metric: metric as Metric })}
            data={METRIC_KEYS.map((value) => ({ value, label: METRICS[value].title }))}
          />
        }
      >
        <SimpleGrid cols={columns} spacing="xl">
          {workloads.map(({ name, rows, metric }) => (
            <figure key={name} aria-label={`Loss chart of ${name}`} style={{ margin: 0 }}>
              <Title order={3} className="wraps">
                {name}
              </Title>
              <Waterfall result={result} rows={rows} metric={metric} />
            </figure>
          ))}
        </SimpleGrid>
      </Section>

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
        const options = run.definition.workloads.find((each) => each.name === name);
        const drift = result.drifts.find((each) => each.workload === name);
        return (
          <div key={name} id={workloadAnchor(result, name)}>
            <Section title={name} lead={options && describeWorkload(options)}>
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

      <Section
        title="Latency percentiles"
        lead="Completion latency over all valid trials, as far into the tail as there are requests to tell."
      >
        <SimpleGrid cols={columns} spacing="xl">
          {workloads.map(({ name, rows }) => (
            <div key={name}>
              <Title order={3} className="wraps">
                {name}
              </Title>
              <LatencyCurves rows={rows} />
            </div>
          ))}
        </SimpleGrid>
      </Section>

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
