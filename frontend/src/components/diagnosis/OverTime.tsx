import { ActionIcon, Group, Stack, Text } from "@mantine/core";
import { IconChevronLeft, IconChevronRight } from "@tabler/icons-react";
import { Area, AreaChart, CartesianGrid, ReferenceArea, Tooltip, XAxis, YAxis } from "recharts";
import type { Direction, Schemas } from "../../api/types";
import { seriesColour } from "../../lib/colours";
import { inUnit, number, short, stopwatch, ticksUpTo, timeUnit } from "../../lib/format";
import { ChartFigure } from "../result/ChartFigure";
import { AXIS, GRID, Legend, Tip } from "../result/ChartParts";
import { timeTicks } from "../result/TimeChart";
import { useView } from "../result/view";
import { type Band, bandIdOf, TITLES } from "./shares";

type Moment = Schemas["WatchedMoment"];
type Props = { direction: Direction; moments: Moment[]; bands: Band[] };

const endOf = (moment: Moment) => moment.start_s + moment.seconds;
/** A moment of under a second can begin and end in the same one. */
const spanOf = (moment: Moment) =>
  [...new Set([moment.start_s, endOf(moment)].map((seconds) => stopwatch(1000 * seconds)))].join(" to ");
const usOf = (moment: Moment, band: Band) =>
  moment.await_us === null
    ? null
    : moment.steps.reduce((sum, share) => sum + (bandIdOf(share) === band.id ? share.us : 0), 0);

export function OverTime({ direction, moments, bands: all }: Props) {
  const [view, show] = useView();
  const bands = all.filter((band) => moments.some((moment) => usOf(moment, band)));
  const largest = Math.max(0, ...moments.map((moment) => moment.await_us ?? 0));
  const [unit, first, last] = [timeUnit(largest), moments[0], moments.at(-1)];
  const slowest = moments.find((moment) => moment.await_us === largest);
  const pickedS = view.direction === direction ? Number(view.at) : Number.NaN;
  const picked = moments.find((moment) => moment.start_s <= pickedS && pickedS < endOf(moment)) ?? slowest;
  if (!first || !last || !picked) return null;
  const pick = (moment?: Moment) => moment && show({ direction, at: (moment.start_s + moment.seconds / 2).toFixed(1) });
  // Each moment is drawn flat, from its start to its end.
  const points = moments.flatMap((moment) =>
    [moment.start_s + moment.seconds / 1000, endOf(moment) - moment.seconds / 1000].map((at) => ({ at, moment })),
  );
  const ticks = ticksUpTo(largest, unit.size);
  const place = moments.indexOf(picked);
  const title = `${TITLES[direction]} over time`;
  return (
    <Stack gap={6}>
      <ChartFigure
        label={title}
        title={
          <>
            {title}{" "}
            <Text span size="xs" c="dimmed">
              await, {unit.name}
            </Text>
          </>
        }
      >
        <AreaChart
          responsive
          data={points}
          style={{ height: 190, cursor: "pointer" }}
          margin={{ top: 8, right: 16 }}
          aria-label={title}
          onClick={({ activeIndex }) => pick(points[Number(activeIndex ?? -1)]?.moment)}
        >
          <CartesianGrid {...GRID} vertical={false} />
          <XAxis
            {...AXIS}
            type="number"
            dataKey="at"
            domain={[first.start_s, endOf(last)]}
            ticks={timeTicks(1000 * first.start_s, 1000 * endOf(last), 0).map((ms) => ms / 1000)}
            tickFormatter={(seconds) => stopwatch(1000 * seconds)}
            height={22}
          />
          <YAxis
            {...AXIS}
            axisLine={false}
            domain={[0, ticks.at(-1) ?? 1]}
            ticks={ticks}
            interval={0}
            tickFormatter={(value) => short(value / unit.size)}
            width={42}
          />
          <ReferenceArea x1={picked.start_s} x2={endOf(picked)} fill="var(--mantine-color-dimmed)" fillOpacity={0.2} />
          {bands.toReversed().map((band) => (
            <Area
              key={band.id}
              name={band.title}
              stackId="await"
              dataKey={({ moment }: { moment: Moment }) => usOf(moment, band)}
              stroke="none"
              fill={seriesColour(band.index)}
              fillOpacity={0.85}
              activeDot={false}
              isAnimationActive={false}
            />
          ))}
          <Tooltip
            isAnimationActive={false}
            filterNull={false}
            wrapperStyle={{ zIndex: 2 }}
            content={({ payload }) => {
              const moment: Moment | undefined = payload[0]?.payload.moment;
              const values = bands.flatMap((band) => {
                const us = moment && usOf(moment, band);
                return us ? { ...band, value: inUnit(us, unit) } : [];
              });
              return moment && <Tip title={`${spanOf(moment)} · ${number(moment.iops)} IOPS`} values={values} />;
            }}
          />
        </AreaChart>
        <Legend entries={bands} />
      </ChartFigure>
      <Group wrap="nowrap" align="flex-start" gap={4}>
        <Text size="sm" className="wraps" mr="auto" aria-live="polite">
          <b>
            {picked === slowest && "The slowest moment, "}
            {spanOf(picked)}, at {number(picked.iops)} IOPS.
          </b>{" "}
          {picked.text}
        </Text>
        {[
          { name: "Earlier", Icon: IconChevronLeft, moment: moments[place - 1] },
          { name: "Later", Icon: IconChevronRight, moment: moments[place + 1] },
        ].map(({ name, Icon, moment }) => (
          <ActionIcon
            key={name}
            variant="default"
            className="on-screen"
            aria-label={`${name} ${direction}s`}
            disabled={!moment}
            onClick={() => pick(moment)}
          >
            <Icon size={16} />
          </ActionIcon>
        ))}
      </Group>
    </Stack>
  );
}
