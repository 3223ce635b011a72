import { SimpleGrid, Stack, Text } from "@mantine/core";
import { useSet } from "@mantine/hooks";
import { memo, useId, useMemo, useRef } from "react";
import type { Series, Step } from "../../api/types";
import { Legend } from "./ChartParts";
import { DEVICE_CHARTS, HOST_CHARTS } from "./columns";
import { onOneAxis } from "./samples";
import { TimeChart, type Timeline } from "./TimeChart";

export const DIRECTIONS = ["both", "read", "write"] as const;
export type Direction = (typeof DIRECTIONS)[number];

type Props = {
  series: Series[];
  bucketMs: number;
  startMs: number;
  steps: Step[];
  direction: Direction;
  onZoom?: Timeline["onZoom"];
};

export const SampleCharts = memo(({ series, bucketMs, startMs, steps, direction, onZoom }: Props) => {
  const id = useId();
  const hidden = useSet<number>();
  const moments = useMemo(() => onOneAxis(series, bucketMs), [series, bucketMs]);
  // A device keeps its colour while others come into the window and leave it.
  const colours = useRef(new Map<number, number>()).current;
  if (moments.length < 2) {
    return (
      <Text size="sm" c="dimmed" py="xl" ta="center">
        There are no samples to draw here yet. Devices are sampled once a second.
      </Text>
    );
  }
  const timeline = { id, moments, startMs, steps, onZoom };
  const devices = series
    .filter((each) => each.kind === "device")
    .map((each) => {
      if (!colours.has(each.id)) colours.set(each.id, colours.size);
      return {
        series: each,
        title: each.title,
        index: colours.get(each.id) ?? 0,
        hint: `${each.kernel_name} on ${each.host}`,
      };
    });
  return (
    <Stack gap="sm">
      <Legend entries={devices} hidden={hidden} onToggle={(index) => hidden.delete(index) || hidden.add(index)} />
      <SimpleGrid type="container" cols={{ base: 1, "640px": 2, "1180px": 3 }} spacing="md">
        {devices.length > 0 &&
          DEVICE_CHARTS.map(({ columns, ...chart }) => {
            const column = columns[DIRECTIONS.indexOf(direction)] ?? columns[0] ?? "";
            const traces = devices.filter((each) => !hidden.has(each.index)).map((each) => ({ ...each, column }));
            return <TimeChart key={chart.title} {...chart} columnName={column} traces={traces} timeline={timeline} />;
          })}
        {series.map((each) => {
          if (each.kind === "device") return null;
          const { lines, ...chart } = HOST_CHARTS[each.kind];
          const traces = Object.entries(lines).map(([column, title], index) => ({
            series: each,
            column,
            title,
            index,
          }));
          return (
            <TimeChart
              key={each.id}
              withLegend
              {...chart}
              title={each.kind === "cpu" ? each.title : `Network, ${each.title}`}
              columnName=""
              traces={traces}
              timeline={timeline}
            />
          );
        })}
      </SimpleGrid>
    </Stack>
  );
});
