import { ActionIcon, Text } from "@mantine/core";
import { IconArrowsMaximize, IconArrowsMinimize } from "@tabler/icons-react";
import { useMemo, useState } from "react";
import { CartesianGrid, LineChart, ReferenceArea, Tooltip, XAxis, YAxis } from "recharts";
import type { Series, Step } from "../../api/types";
import { inUnit, number, short, stopwatch, ticksUpTo, type Unit } from "../../lib/format";
import { ChartFigure } from "./ChartFigure";
import { AXIS, type Entry, GRID, Legend, Tip } from "./ChartParts";
import { Lines, type Point } from "./Lines";
import type { Moment } from "./samples";
import { type Band, LABEL_HEIGHT, TrialBands } from "./TrialBands";

/** Several members are drawn as their median, in a band from the lowest to the highest. */
export type Trace = Entry & { members: Series[]; column: string };

export type Timeline = {
  id: string;
  moments: Moment[];
  bands: Band[];
  startMs: number;
  steps: Step[];
  /** The title of the chart that takes the whole width. */
  large?: string;
  enlarge: (title: string) => void;
  onZoom?: (fromMs: number, toMs: number) => void;
};

type Props = {
  title: string;
  columnName: string;
  traces: Trace[];
  timeline: Timeline;
  unitFor: (largest: number) => Unit;
  ceiling?: number;
  withLegend?: boolean;
};

const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200, 86_400];
const MOST_BANDS = 80;

export function timeTicks(first: number, last: number, startMs: number): number[] {
  const step = 1000 * (TICK_SECONDS.find((seconds) => seconds * 5000 >= last - first) ?? 7 * 86_400);
  const from = Math.ceil((first - startMs) / step);
  return Array.from(
    { length: Math.floor((last - startMs) / step) - from + 1 },
    (_, index) => startMs + (from + index) * step,
  );
}

function pointAt({ members, column }: Trace, moment: Moment): Point {
  const values = members
    .flatMap((series) => series.metrics[column]?.[moment.indexes[series.id] ?? -1] ?? [])
    .sort((a, b) => a - b);
  const [low, high] = [values[0], values.at(-1)];
  if (low === undefined || high === undefined) return { x: moment.at, y: null };
  const middle = (values.length - 1) / 2;
  const y = ((values[Math.floor(middle)] ?? 0) + (values[Math.ceil(middle)] ?? 0)) / 2;
  return { x: moment.at, y, range: members.length > 1 ? [low, high] : undefined };
}

const highest = (points: Point[]) => points.reduce((most, { y, range }) => Math.max(most, range?.[1] ?? y ?? 0), 0);

/** Its scale suits the trials. What a fill or a sync adds beyond that runs off the top. */
export function TimeChart({ title, columnName, traces, timeline, unitFor, ceiling, withLegend }: Props) {
  const { moments, bands, steps, onZoom } = timeline;
  const [drag, setDrag] = useState<[number, number]>();
  const [hovered, setHovered] = useState(false);
  const lines = useMemo(
    () =>
      traces.map((trace) => ({
        index: trace.index,
        points: moments.map((moment) => pointAt(trace, moment)),
      })),
    [traces, moments],
  );
  const inTrials = lines.flatMap(({ points }) =>
    // A sample covers the second before it, which at a trial's start may still be a fill's. A short trial has no other.
    points.filter(({ x }) =>
      bands.some(({ from, to }) => (to - from < 2000 ? x > from && x - 1000 < to : x - 1000 >= from && x <= to)),
    ),
  );
  const largest = ceiling ?? (highest(inTrials) || highest(lines.flatMap(({ points }) => points)));
  const unit = unitFor(largest);
  const ticks = ticksUpTo(largest, unit.size);
  const [first, last] = [moments[0]?.at ?? 0, moments.at(-1)?.at ?? 0];
  const during = (step: Step, from: number, to: number) =>
    step.started_ms !== null && step.started_ms < to && (step.ended_ms ?? to) > from;
  const isLarge = timeline.large === title;

  return (
    <ChartFigure
      label={title}
      title={
        <>
          {title}{" "}
          <Text span size="xs" c="dimmed" title={columnName && `From iostat's ${columnName}`}>
            {unit.name || columnName}
          </Text>
        </>
      }
      style={isLarge ? { gridColumn: "1 / -1", order: -1 } : undefined}
      control={
        <ActionIcon
          variant="subtle"
          color="gray"
          size={24}
          className="on-screen"
          aria-label={`${isLarge ? "Shrink" : "Enlarge"}: ${title}`}
          onClick={() => timeline.enlarge(title)}
        >
          {isLarge ? <IconArrowsMinimize size={15} /> : <IconArrowsMaximize size={15} />}
        </ActionIcon>
      }
      onPointerEnter={() => setHovered(true)}
      onPointerLeave={() => setHovered(false)}
      onFocus={() => setHovered(true)}
      onBlur={() => setHovered(false)}
    >
      <LineChart
        responsive
        syncId={timeline.id}
        data={moments}
        style={{ height: isLarge ? 340 : 160 }}
        margin={{ top: isLarge ? LABEL_HEIGHT + 4 : 8, right: 16 }}
        aria-label={`${title} over time`}
        onMouseDown={({ activeLabel }) => onZoom && activeLabel && setDrag([Number(activeLabel), Number(activeLabel)])}
        onMouseMove={({ activeLabel }) => drag && activeLabel && setDrag([drag[0], Number(activeLabel)])}
        onMouseLeave={() => setDrag(undefined)}
        onMouseUp={() => {
          if (drag && Math.abs(drag[0] - drag[1]) >= 2000) onZoom?.(Math.min(...drag), Math.max(...drag));
          setDrag(undefined);
        }}
      >
        <CartesianGrid {...GRID} vertical={false} />
        {bands.length <= MOST_BANDS && <TrialBands bands={bands} labelled={isLarge} />}
        {drag && <ReferenceArea x1={drag[0]} x2={drag[1]} fill="var(--bar)" fillOpacity={0.25} />}
        <XAxis
          {...AXIS}
          type="number"
          dataKey="at"
          domain={[first, last]}
          ticks={timeTicks(first, last, timeline.startMs)}
          tickFormatter={(at) => stopwatch(at - timeline.startMs)}
          height={22}
        />
        <YAxis
          {...AXIS}
          axisLine={false}
          domain={[0, ticks.at(-1) ?? 1]}
          allowDataOverflow
          ticks={ticks}
          interval={0}
          tickFormatter={(value) => short(value / unit.size)}
          width={42}
        />
        <Tooltip
          isAnimationActive={false}
          filterNull={false}
          wrapperStyle={{ zIndex: 2 }}
          content={({ payload }) => {
            const moment: Moment | undefined = payload[0]?.payload;
            if (!moment || !hovered) return null;
            const values = traces.flatMap((trace) => {
              const { y, range } = pointAt(trace, moment);
              const span = range ? ` (${range.map((end) => number(end / unit.size)).join(" to ")})` : "";
              return y === null ? [] : { ...trace, value: inUnit(y, unit) + span };
            });
            const step = steps.findLast((each) => during(each, moment.at - 501, moment.at - 500));
            return (
              <Tip
                title={[stopwatch(moment.at - timeline.startMs), step?.title].filter(Boolean).join(" · ")}
                values={values}
              />
            );
          }}
        />
        <Lines lines={lines} clipped />
      </LineChart>
      {/* A saved picture needs the legend that the page shows once for all devices. */}
      <div hidden={!withLegend}>
        <Legend entries={traces} />
      </div>
    </ChartFigure>
  );
}
