import { Badge, Card, Group, Table, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useSearch } from "@tanstack/react-router";
import { api, unwrap } from "../../api/client";
import { isActive } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { EmulatedBadge, StateBadge } from "../../components/Badges";
import { ButtonLink, TextLink } from "../../components/Links";
import { Loaded, Page } from "../../components/Page";
import { TemplateCards } from "../../components/TemplateCards";
import { counted, moment } from "../../lib/format";

export function RunsPage() {
  const { before } = useSearch({ from: "/" });
  const page = useQuery({
    queryKey: ["runs", before],
    queryFn: () => unwrap(api.GET("/api/runs", { params: { query: { before } } })),
    refetchInterval: (query) => (query.state.data?.runs.some((run) => isActive(run.state)) ? 2000 : 10_000),
  });
  return (
    <Loaded query={page}>
      {({ runs, next_before }) =>
        runs.length === 0 && !before ? (
          <Page
            title="What does each layer of your storage stack cost?"
            lead="iostrata builds the stack, runs fio at every layer and takes it down again. Start with one of these."
          >
            <TemplateCards />
          </Page>
        ) : (
          <Page title="Runs">
            <Card p={0}>
              <Table.ScrollContainer minWidth={860} type="native">
                <Table horizontalSpacing="md" verticalSpacing="sm">
                  <Table.Thead>
                    <Table.Tr>
                      <Table.Th w="34%">Run</Table.Th>
                      <Table.Th>Main finding</Table.Th>
                      <Table.Th>Host</Table.Th>
                      <Table.Th>State</Table.Th>
                      <Table.Th>Launched</Table.Th>
                    </Table.Tr>
                  </Table.Thead>
                  <Table.Tbody>
                    {runs.map((run) => (
                      <RunRow key={run.id} run={run} />
                    ))}
                  </Table.Tbody>
                </Table>
              </Table.ScrollContainer>
            </Card>
            <Group>
              {before && (
                <ButtonLink to="/" variant="default">
                  Newest runs
                </ButtonLink>
              )}
              {next_before && (
                <ButtonLink to="/" search={{ before: next_before }} variant="default">
                  Older runs
                </ButtonLink>
              )}
            </Group>
          </Page>
        )
      }
    </Loaded>
  );
}

function RunRow({ run }: { run: Schemas["RunRow"] }) {
  const { summary } = run;
  return (
    <Table.Tr style={{ verticalAlign: "top" }}>
      <Table.Td className="wraps">
        <TextLink to="/runs/$runId" params={{ runId: String(run.id) }} fw={600} underline="hover">
          {run.name}
        </TextLink>{" "}
        <Text span size="xs" c="dimmed">
          run {run.id}
        </Text>
        <Text size="xs" c="dimmed">
          {summary.stack.join(" → ")}
          {summary.dimensions.length > 0 && ` · varies ${summary.dimensions.join(", ")}`}
        </Text>
      </Table.Td>
      <Table.Td className="wraps">
        {summary.headline?.text}{" "}
        {summary.invalid_trials > 0 && <Badge color="red">{counted(summary.invalid_trials, "invalid trial")}</Badge>}
      </Table.Td>
      <Table.Td>
        <Group gap={6}>
          {summary.hosts.join(", ")}
          {run.emulated && <EmulatedBadge />}
        </Group>
      </Table.Td>
      <Table.Td>
        <StateBadge state={run.state} />
      </Table.Td>
      <Table.Td style={{ whiteSpace: "nowrap" }}>{moment(run.created_at)}</Table.Td>
    </Table.Tr>
  );
}
