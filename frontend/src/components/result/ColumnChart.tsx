import { CartesianGrid, LineChart, Tooltip, XAxis, YAxis } from "recharts";
import { type Clock, clockAxis, clockSpan } from "../../lib/clock";
import { inUnit, number, short, ticksUpTo } from "../../lib/format";
import { ChartFigure } from "./ChartFigure";
import { AXIS, type Entry, GRID, Legend, Tip } from "./ChartParts";
import { DEVICE_CHARTS } from "./columns";
import { Lines } from "./Lines";

export type PlainTrace = Entry & { xs: number[]; metrics: Record<string, (number | null)[]> };

type Props = { column: string; traces: PlainTrace[]; xTitle: string; clock?: Clock | null };

/** One of iostat's columns. With a clock, each x is a second of it. */
export function ColumnChart({ column, traces, xTitle, clock }: Props) {
  const chart = DEVICE_CHARTS.find((each) => each.columns[0] === column);
  const shown = traces.filter((trace) => trace.metrics[column]?.some((value) => value !== null));
  if (!chart || shown.length === 0) return null;
  const largest = Math.max(...shown.flatMap((trace) => (trace.metrics[column] ?? []).map(Number)));
  const unit = chart.unitFor(largest);
  const ticks = ticksUpTo(largest, unit.size);
  const xTicks = ticksUpTo(Math.max(...shown.flatMap((trace) => trace.xs)));
  const points = (trace: PlainTrace) => trace.xs.map((x, at) => ({ x, y: trace.metrics[column]?.[at] ?? null }));
  const nearest = (trace: PlainTrace, x: number) =>
    points(trace).reduce((best, each) => (Math.abs(each.x - x) < Math.abs(best.x - x) ? each : best)).y;
  return (
    <ChartFigure label={chart.title} title={unit.name ? `${chart.title} (${unit.name})` : chart.title}>
      <LineChart
        responsive
        data={[...new Set(shown.flatMap((trace) => trace.xs))].sort((a, b) => a - b).map((x) => ({ x }))}
        style={{ height: 190 }}
        margin={{ top: 8, right: 16 }}
        aria-label={`${chart.title} over time`}
      >
        <CartesianGrid {...GRID} vertical={false} />
        <XAxis
          {...AXIS}
          type="number"
          dataKey="x"
          domain={[0, xTicks.at(-1) ?? 1]}
          ticks={xTicks}
          interval={0}
          tickFormatter={short}
          height={42}
          label={{ value: xTitle, position: "insideBottom" }}
          {...(clock && { ...clockAxis(clock, 0, clock.seconds), interval: "preserveStart" })}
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
        <Tooltip
          isAnimationActive={false}
          content={({ label }) => {
            if (label === undefined) return null;
            const values = shown.flatMap((trace) => {
              const value = nearest(trace, Number(label));
              return value === null ? [] : { ...trace, value: inUnit(value, unit) };
            });
            const title = clock ? clockSpan(clock, Number(label)) : `${xTitle}: ${number(Number(label))}`;
            return <Tip title={clock && values.length === 0 ? `${title} · no figures` : title} values={values} />;
          }}
        />
        <Lines lines={shown.map((trace) => ({ index: trace.index, points: points(trace) }))} />
      </LineChart>
      <Legend entries={shown} />
    </ChartFigure>
  );
}
