import { CartesianGrid, Line, LineChart, ReferenceArea, Tooltip, XAxis, YAxis } from "recharts";
import type { Row, Schemas } from "../../api/types";
import { inUnit, latency, logTicks, short, ticksUpTo } from "../../lib/format";
import { AXIS, type Entry, GRID, Legend, lineStyle, Tip } from "./ChartParts";
import { Lines } from "./Lines";
import { commonUnit } from "./metrics";

const STEADY_WINDOW = 5;

// On this scale p90, p99 and p99.9 are evenly spaced.
const nines = (percentile: number) => Math.round(-Math.log10(1 - percentile / 100) * 1000) / 1000;

type Curve = Entry & { points: Row["latency_curve"] };

export function LatencyCurves({ curves }: { curves: Curve[] }) {
  const entries = curves.filter((each) => each.points.length > 0);
  const all = entries.flatMap((each) => each.points) as [number, number][];
  if (all.length === 0) return null;
  const percentiles = [...new Set(all.map(([percentile]) => percentile))].sort((a, b) => a - b);
  const ticks = logTicks(Math.min(...all.map(([, us]) => us)), Math.max(...all.map(([, us]) => us)));
  const valueAt = (curve: Curve, percentile: number) => curve.points.find(([each]) => each === percentile)?.[1];
  const marks = [50, 90, 99, 99.9, 99.99, 99.999].filter((each) => percentiles.includes(each));
  return (
    <div>
      <LineChart
        responsive
        data={percentiles.map((percentile) => ({ percentile, x: nines(percentile) }))}
        style={{ height: 220 }}
        margin={{ top: 12, right: 24 }}
        aria-label="Latency by percentile"
      >
        <CartesianGrid {...GRID} />
        <XAxis
          {...AXIS}
          type="number"
          dataKey="x"
          domain={[0, "dataMax"]}
          ticks={marks.map(nines)}
          tickFormatter={(x) => `p${marks.find((each) => nines(each) === x)}`}
        />
        <YAxis
          {...AXIS}
          type="number"
          scale="log"
          domain={[ticks[0] ?? 1, ticks.at(-1) ?? 1]}
          ticks={ticks}
          tickFormatter={(us) => latency(us).replace(" ", "\u00a0")}
          width={56}
        />
        <Tooltip
          isAnimationActive={false}
          content={({ payload }) => {
            const percentile = payload[0]?.payload.percentile;
            const values = entries.flatMap((entry) => {
              const us = valueAt(entry, percentile);
              return us === undefined ? [] : { ...entry, value: latency(us) };
            });
            return <Tip title={`p${percentile}`} values={values} />;
          }}
        />
        <Lines
          floor={ticks[0]}
          dots={false}
          lines={entries.map(({ index, points }) => ({
            index,
            points: (points as [number, number][]).map(([percentile, y]) => ({ x: nines(percentile), y })),
          }))}
        />
      </LineChart>
      <Legend entries={entries} />
    </div>
  );
}

export function ConvergenceChart({ convergence: { values, metric, steady } }: { convergence: Schemas["Convergence"] }) {
  const unit = commonUnit(metric, values);
  const ticks = ticksUpTo(Math.max(...values), unit.size);
  return (
    <LineChart
      responsive
      data={values.map((value, index) => ({ pass: index + 1, value }))}
      style={{ height: 200 }}
      margin={{ top: 12, right: 24 }}
      aria-label="Result of each pass"
    >
      <CartesianGrid {...GRID} />
      {steady && (
        <ReferenceArea
          x1={values.length - STEADY_WINDOW + 1}
          x2={values.length}
          fill="var(--better-fill)"
          fillOpacity={0.15}
        />
      )}
      <XAxis {...AXIS} dataKey="pass" height={42} label={{ value: "Pass", position: "insideBottom" }} />
      <YAxis
        {...AXIS}
        domain={[0, ticks.at(-1) ?? 1]}
        ticks={ticks}
        tickFormatter={(value) => short(value / unit.size)}
        width={56}
        label={{ value: unit.name, angle: -90, position: "insideLeft" }}
      />
      <Tooltip
        isAnimationActive={false}
        content={({ payload, label }) => (
          <Tip title={`Pass ${label}`}>{inUnit(payload[0]?.payload.value ?? 0, unit)}</Tip>
        )}
      />
      <Line {...lineStyle(0)} dataKey="value" />
    </LineChart>
  );
}
