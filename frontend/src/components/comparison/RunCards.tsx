import { Card, Group, SimpleGrid, Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { Comparison, RunRow } from "../../api/types";
import { seriesColour } from "../../lib/colours";
import { moment } from "../../lib/format";
import { RunBadges } from "../Badges";
import { entryOf } from "./runs";

type Props = { comparison: Comparison; name?: (run: RunRow) => ReactNode; controls?: (run: RunRow) => ReactNode };

export function RunCards({ comparison, name = (run) => run.name, controls }: Props) {
  const count = comparison.runs.length;
  return (
    <SimpleGrid cols={{ base: 1, xs: 2, md: Math.min(4, count) }} spacing="sm">
      {comparison.runs.map((run) => {
        const { index, title } = entryOf(comparison, run.id);
        return (
          <Card
            key={run.id}
            padding="sm"
            role="group"
            aria-label={`Run ${run.id}`}
            style={{ borderLeft: `4px solid ${seriesColour(index)}` }}
          >
            <Group gap={6}>
              <Text size="sm" fw={650} c="bright">
                {title}
              </Text>
              <RunBadges run={run} quiet />
              <Group gap={4} ml="auto" className="on-screen">
                {controls?.(run)}
              </Group>
            </Group>
            <Text size="sm" className="wraps">
              {name(run)}
            </Text>
            <Text size="xs" c="dimmed" className="wraps">
              {[...run.summary.hosts, moment(run.created_at)].join(" · ")}
            </Text>
          </Card>
        );
      })}
    </SimpleGrid>
  );
}
