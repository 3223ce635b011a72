import { Badge, Card, Checkbox, Group, Table, Text } from "@mantine/core";
import type { RunRow } from "../../api/types";
import { RunBadges, Tags } from "../../components/Badges";
import { TextLink } from "../../components/Links";
import { commonUnit } from "../../components/result/metrics";
import { FAMILY_COLOURS } from "../../lib/colours";
import { counted, inUnit, moment } from "../../lib/format";

const MOST_CHECKS = 2;
const MOST_TIERS = 8;

type Picking = { picked: number[]; full: boolean; onPick: (id: number) => void };

export function RunsTable({ runs, ...picking }: { runs: RunRow[] } & Picking) {
  return (
    <Card p={0}>
      <Table.ScrollContainer minWidth={980} type="native">
        <Table horizontalSpacing="sm" verticalSpacing="sm" layout="fixed">
          <Table.Thead>
            <Table.Tr>
              <Table.Td w={40} />
              <Table.Th w="33%">Run</Table.Th>
              <Table.Th w={160} ta="right">
                Headline
              </Table.Th>
              <Table.Th>Main finding</Table.Th>
              <Table.Th w={200}>When and where</Table.Th>
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody>
            {runs.map((run) => (
              <Row key={run.id} run={run} {...picking} />
            ))}
          </Table.Tbody>
        </Table>
      </Table.ScrollContainer>
    </Card>
  );
}

function Row({ run, picked, full, onPick }: { run: RunRow } & Picking) {
  const { stack, families, dimensions, figure, headline, failed_checks: checks, hosts } = run.summary;
  const checked = picked.includes(run.id);
  return (
    <Table.Tr style={{ verticalAlign: "top" }} bg={checked ? "var(--sunken)" : undefined}>
      <Table.Td>
        <Checkbox
          aria-label={`Select run ${run.id}`}
          checked={checked}
          disabled={full && !checked}
          onChange={() => onPick(run.id)}
        />
      </Table.Td>
      <Table.Td className="wraps">
        <Group wrap="nowrap" align="flex-start" gap="sm">
          <div className="strata" aria-hidden="true">
            {stack.slice(-MOST_TIERS).map((tier, index) => {
              const family = families.slice(-MOST_TIERS)[index];
              // biome-ignore lint/suspicious/noArrayIndexKey: a stack can have a kind twice
              return <span key={index} title={tier} style={{ background: family && FAMILY_COLOURS[family] }} />;
            })}
          </div>
          <div style={{ minWidth: 0 }}>
            <Group gap={6}>
              <TextLink to="/runs/$runId" params={{ runId: String(run.id) }} fw={600} underline="hover">
                {run.name}
              </TextLink>
              <Tags tags={run.tags} />
            </Group>
            <Text size="xs" c="dimmed" lineClamp={2}>
              {[
                `Run ${run.id}`,
                stack.join(" → "),
                dimensions.length > 0 && `${run.imported ? "compares" : "varies"} ${dimensions.join(", ")}`,
              ]
                .filter(Boolean)
                .join(" · ")}
            </Text>
          </div>
        </Group>
      </Table.Td>
      <Table.Td ta="right">
        {figure && (
          <>
            <Text size="sm" fw={600} c="bright" className="figure">
              {inUnit(figure.value, commonUnit(figure.metric, [figure.value]))}
            </Text>
            <Text size="xs" c="dimmed" lineClamp={2} title={`${figure.title}, ${figure.workload}`} className="wraps">
              {figure.title}, {figure.workload}
            </Text>
          </>
        )}
      </Table.Td>
      <Table.Td className="wraps">
        <Text size="sm" lineClamp={3}>
          {headline?.text}
        </Text>
        <Group gap={4} mt={checks.length ? 4 : 0}>
          {checks.slice(0, MOST_CHECKS).map((check) => (
            <Badge
              key={`${check.title} ${check.invalidates}`}
              color={check.invalidates ? "red" : "yellow"}
              title={counted(check.trials, "trial")}
            >
              {check.invalidates ? `Invalid: ${check.title}` : check.title}
            </Badge>
          ))}
          {checks.length > MOST_CHECKS && (
            <Text size="xs" c="dimmed">
              and {checks.length - MOST_CHECKS} more
            </Text>
          )}
        </Group>
      </Table.Td>
      <Table.Td className="wraps">
        {moment(run.created_at)}
        <Group gap={4}>
          <Text size="xs" c="dimmed">
            {[run.author, hosts.join(", ")].filter(Boolean).join(" on ")}
          </Text>
          <RunBadges run={run} quiet />
        </Group>
      </Table.Td>
    </Table.Tr>
  );
}
