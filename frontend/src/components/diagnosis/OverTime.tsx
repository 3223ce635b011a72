import { ActionIcon, Group, Stack, Text } from "@mantine/core";
import { IconChevronLeft, IconChevronRight } from "@tabler/icons-react";
import { Area, AreaChart, CartesianGrid, ReferenceArea, Tooltip, XAxis, YAxis } from "recharts";
import type { Diagnosis, Direction, Schemas } from "../../api/types";
import { type Clock, clockAxis, clockSpan } from "../../lib/clock";
import { seriesColour } from "../../lib/colours";
import { inUnit, number, short, stopwatch, ticksUpTo, timeUnit } from "../../lib/format";
import { ChartFigure } from "../result/ChartFigure";
import { AXIS, GRID, Legend, Tip } from "../result/ChartParts";
import { timeTicks } from "../result/TimeChart";
import { useView } from "../result/view";
import { type Band, bandIdOf, TITLES } from "./shares";

type Moment = Schemas["WatchedMoment"];
type Props = { direction: Direction; diagnosis: Diagnosis; bands: Band[] };
type Span = Schemas["Gap"];
type Point = { at: number; moment?: Moment; gap?: Span };

const endOf = (span: Span) => span.start_s + span.seconds;
/** A moment of under a second can begin and end in the same one. */
const spanOf = (span: Span, clock?: Clock | null) =>
  clock
    ? clockSpan(clock, span.start_s, endOf(span))
    : [...new Set([span.start_s, endOf(span)].map((seconds) => stopwatch(1000 * seconds)))].join(" to ");
const edgesOf = (span: Span) => [span.start_s + span.seconds / 1000, endOf(span) - span.seconds / 1000];
const MOST_SHADED_GAPS = 40;
const LEAST_LABELLED_SHARE = 0.07;
const usOf = (moment: Moment, band: Band) =>
  moment.await_us === null
    ? null
    : moment.steps.reduce((sum, share) => sum + (bandIdOf(share) === band.id ? share.us : 0), 0);

export function OverTime({ direction, diagnosis, bands: all }: Props) {
  // A link that an earlier release made has neither a clock nor gaps.
  const { clock, gaps = [] } = diagnosis;
  const moments = diagnosis.over_time[direction] ?? [];
  const [view, show] = useView();
  const bands = all.filter((band) => moments.some((moment) => usOf(moment, band)));
  const largest = Math.max(0, ...moments.map((moment) => moment.await_us ?? 0));
  const [unit, first, last] = [timeUnit(largest), moments[0], moments.at(-1)];
  const slowest = moments.find((moment) => moment.await_us === largest);
  const pickedS = view.direction === direction ? Number(view.at) : Number.NaN;
  const picked = moments.find((moment) => moment.start_s <= pickedS && pickedS < endOf(moment)) ?? slowest;
  if (!first || !last || !picked) return null;
  const pick = (moment?: Moment) => moment && show({ direction, at: (moment.start_s + moment.seconds / 2).toFixed(1) });
  // Each moment is drawn flat, from its start to its end. A gap's points have no values, so the areas break there.
  const points: Point[] = [
    ...moments.flatMap((moment) => edgesOf(moment).map((at) => ({ at, moment }))),
    ...gaps.flatMap((gap) => edgesOf(gap).map((at) => ({ at, gap }))),
  ].sort((a, b) => a.at - b.at);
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
          style={{ height: clock ? 210 : 190, cursor: "pointer" }}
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
            {...(clock && clockAxis(clock, first.start_s, endOf(last)))}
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
          {gaps
            .toSorted((a, b) => b.seconds - a.seconds)
            .slice(0, MOST_SHADED_GAPS)
            .map((gap) => (
              <ReferenceArea
                key={gap.start_s}
                x1={gap.start_s}
                x2={endOf(gap)}
                fill="none"
                stroke={AXIS.stroke}
                strokeDasharray="3 3"
                label={
                  gap.seconds >= LEAST_LABELLED_SHARE * (endOf(last) - first.start_s)
                    ? { value: "gap", fill: AXIS.stroke }
                    : undefined
                }
              />
            ))}
          <ReferenceArea x1={picked.start_s} x2={endOf(picked)} fill="var(--mantine-color-dimmed)" fillOpacity={0.2} />
          {bands.toReversed().map((band) => (
            <Area
              key={band.id}
              name={band.title}
              stackId="await"
              dataKey={({ moment }: Point) => (moment ? usOf(moment, band) : null)}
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
              const { moment, gap }: Partial<Point> = payload[0]?.payload ?? {};
              if (gap) return <Tip title={`${spanOf(gap, clock)} · nothing was recorded`} />;
              const values = bands.flatMap((band) => {
                const us = moment && usOf(moment, band);
                return us ? { ...band, value: inUnit(us, unit) } : [];
              });
              return moment && <Tip title={`${spanOf(moment, clock)} · ${number(moment.iops)} IOPS`} values={values} />;
            }}
          />
        </AreaChart>
        <Legend entries={bands} />
      </ChartFigure>
      <Group wrap="nowrap" align="flex-start" gap={4}>
        <Text size="sm" className="wraps" mr="auto" aria-live="polite">
          <b>
            {picked === slowest && "The slowest moment, "}
            {spanOf(picked, clock)}, at {number(picked.iops)} IOPS.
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
