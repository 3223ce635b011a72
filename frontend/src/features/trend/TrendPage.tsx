import { SimpleGrid, Table } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useParams } from "@tanstack/react-router";
import { api, unwrap } from "../../api/client";
import type { Schemas } from "../../api/types";
import { EmulatedBadge } from "../../components/Badges";
import { ForOperators } from "../../components/ForOperators";
import { ButtonLink, TextLink } from "../../components/Links";
import { Loaded, Page, Section } from "../../components/Page";
import { Answers } from "../../components/result/Findings";
import { counted, moment } from "../../lib/format";
import { TrendChart } from "./TrendChart";

type Trend = Schemas["Trend"];

export function TrendPage() {
  const run_id = Number(useParams({ from: "/runs/$runId/trend" }).runId) || 0;
  const trend = useQuery({
    queryKey: ["run", run_id, "trend"],
    queryFn: () => unwrap(api.GET("/api/runs/{run_id}/trend", { params: { path: { run_id } } })) as Promise<Trend>,
  });
  return (
    <Loaded query={trend}>
      {({ runs, lines, findings, emulated }) => (
        <Page
          title={`${runs.at(-1)?.name ?? `Run ${run_id}`}, over time`}
          badges={emulated && <EmulatedBadge />}
          lead={`${counted(runs.length, "run")} of the same layers, devices and workloads. Dashed lines mark a change of kernel or configuration, and solid ones a lasting shift.`}
          actions={
            <ForOperators>
              <ButtonLink to="/launch" search={{ run: run_id }} variant="default">
                Run again
              </ButtonLink>
            </ForOperators>
          }
        >
          <Answers findings={findings} />
          {[...new Set(lines.map((line) => line.workload))].map((workload) => (
            <Section key={workload} title={workload}>
              <SimpleGrid cols={{ base: 1, md: 2 }} spacing="xl">
                {lines
                  .filter((line) => line.workload === workload)
                  .map((line) => (
                    <TrendChart key={line.layer} runs={runs} line={line} />
                  ))}
              </SimpleGrid>
            </Section>
          ))}
          {runs.length > 0 && <Runs runs={runs} />}
        </Page>
      )}
    </Loaded>
  );
}

function Runs({ runs }: Pick<Trend, "runs">) {
  const rows = runs.map((run, index) => (
    <Table.Tr key={run.id} style={{ verticalAlign: "top" }}>
      <Table.Td className="wraps">
        <TextLink to="/runs/$runId" params={{ runId: String(run.id) }}>
          Run {run.id}
        </TextLink>
        {run.baseline && ", the baseline"}
      </Table.Td>
      <Table.Td>{moment(run.created_at)}</Table.Td>
      <Table.Td className="wraps">
        {run.changes.map((change) => (
          <div key={change}>{change}</div>
        ))}
      </Table.Td>
      <Table.Td ta="right">
        {index > 0 && (
          <TextLink to="/compare" search={{ runs: `${runs[index - 1]?.id}-${run.id}`, base: runs[index - 1]?.id }}>
            Compare with the one before
          </TextLink>
        )}
      </Table.Td>
    </Table.Tr>
  ));
  return (
    <Section title="The runs">
      <Table>
        <Table.Thead>
          <Table.Tr>
            <Table.Th>Run</Table.Th>
            <Table.Th>Launched</Table.Th>
            <Table.Th colSpan={2}>What was new</Table.Th>
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>{rows.reverse()}</Table.Tbody>
      </Table>
    </Section>
  );
}
