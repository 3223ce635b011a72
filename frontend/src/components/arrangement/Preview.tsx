import { SimpleGrid } from "@mantine/core";
import type { Result } from "../../api/types";
import { Section } from "../Page";
import { ChartFigure } from "../result/ChartFigure";
import { Answers } from "../result/Findings";
import { Waterfall } from "../result/Waterfall";

const MOST_CHARTS = 6;

export function Preview({ result }: { result?: Result }) {
  if (!result?.rows.length) return null;
  const charts = result.workloads.slice(0, MOST_CHARTS).map(({ name, primary_metric }) => ({
    name,
    metric: primary_metric,
    rows: result.rows.filter((row) => row.workload === name),
  }));
  return (
    <>
      <Answers findings={result.findings} note="A preview, as arranged above." />
      <Section title="Preview">
        <SimpleGrid cols={{ base: 1, md: 2 }} spacing="xl">
          {charts.map(({ name, rows, metric }) => (
            <ChartFigure key={name} label={`Preview of ${name}`} title={name}>
              <Waterfall result={result} rows={rows} metric={metric} among={charts} />
            </ChartFigure>
          ))}
        </SimpleGrid>
      </Section>
    </>
  );
}
