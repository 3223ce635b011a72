import { Group, NativeSelect, SimpleGrid, Stack, Text } from "@mantine/core";
import type { CSSProperties, ReactNode } from "react";
import { Bar, CartesianGrid, ComposedChart, ErrorBar, Line, Tooltip, XAxis, YAxis } from "recharts";
import type { Metric, Row, Sweep } from "../../api/types";
import { seriesColour } from "../../lib/colours";
import { inUnit, number, short, ticksUpTo, type Unit } from "../../lib/format";
import { Section } from "../Page";
import { ChartFigure } from "./ChartFigure";
import { AXIS, GRID, Legend, lineStyle, Tip } from "./ChartParts";
import { axisTitle, commonUnit, exactly, METRICS, scaled } from "./metrics";
import { rowAt, type Slice, sliceOf, valuesOf } from "./sweep";
import { useView } from "./view";

export type Shown = { name: string; metric: Metric; rows: Row[] };
type ChartProps = { sweep: Sweep; slice: Slice; rows: Row[]; metric: Metric; unit: Unit };

const MOST_NAMED = 4;
const MOST_LETTERS_ACROSS = 56;
const LONGEST_LABEL = 32;

const shortened = (label: string) => (label.length > LONGEST_LABEL ? `${label.slice(0, LONGEST_LABEL - 1)}…` : label);

export function SweepCharts({
  sweep,
  workloads,
  metricControl,
}: {
  sweep: Sweep;
  workloads: Shown[];
  metricControl: ReactNode;
}) {
  const [view, show] = useView();
  const slice = sliceOf(sweep, view);
  const { dimensions } = sweep;
  const titles = dimensions.map(({ title }, index) => ({ value: String(index), label: title }));
  const select = (label: string, data: typeof titles, value: number | undefined, onChange: (value: number) => void) => (
    <NativeSelect
      key={label}
      size="xs"
      {...{ label, data, value }}
      onChange={({ target }) => onChange(Number(target.value))}
    />
  );
  const paired = slice.by !== undefined;
  return (
    <Section
      title="How the variants compare"
      lead="Means of the valid trials. Whiskers are their 95% intervals."
      actions={metricControl}
    >
      <Stack>
        {paired && (
          <Group gap="sm">
            {select("Along the x axis", titles, slice.x, (x) => show({ x }))}
            {dimensions.length > 2 &&
              select("A series for each", titles.toSpliced(slice.x, 1), slice.by, (by) => show({ by }))}
            {dimensions.map(({ title }, index) => {
              const data = valuesOf(sweep, index).map(({ pick, label }) => ({ value: String(pick), label }));
              const hold = (pick: number) => show({ at: slice.held.with(index, pick).join("-") });
              return (
                index !== slice.x && index !== slice.by && select(`${title}, held at`, data, slice.held[index], hold)
              );
            })}
          </Group>
        )}
        <SimpleGrid cols={{ base: 1, md: paired ? 1 : Math.min(2, workloads.length) }} spacing="xl">
          {workloads.map(({ name, rows: measured, metric }) => {
            const rows = measured.filter((row) => row.same_as === null);
            const unit = commonUnit(
              metric,
              rows.map((row) => row.figures[metric]),
            );
            const chart = { sweep, slice, rows, metric, unit };
            return (
              <ChartFigure key={name} label={`Sweep chart of ${name}`} title={name}>
                <SimpleGrid cols={{ base: 1, md: paired ? 2 : 1 }} spacing="xl">
                  <ValueChart {...chart} />
                  {paired && <HeatMap {...chart} />}
                </SimpleGrid>
              </ChartFigure>
            );
          })}
        </SimpleGrid>
        <LeftOut sweep={sweep} rows={workloads.flatMap(({ rows }) => rows)} />
      </Stack>
    </Section>
  );
}

/** Drawn at the value that was asked for, such a variant would show a setting that never ran. */
function LeftOut({ sweep, rows }: { sweep: Sweep; rows: Row[] }) {
  const repeats = rows.flatMap(({ title, same_as }) =>
    same_as === null ? [] : `${title} (as ${sweep.variants[same_as]?.label})`,
  );
  const named = [...new Set(repeats)];
  if (named.length === 0) return null;
  const more = named.length > MOST_NAMED ? `; and ${named.length - MOST_NAMED} more` : "";
  return (
    <Text size="sm" c="dimmed">
      Not drawn, having ended up with the same settings as another variant: {named.slice(0, MOST_NAMED).join("; ")}
      {more}.
    </Text>
  );
}

function ValueChart({ sweep, slice, rows, metric, unit }: ChartProps) {
  const along = sweep.dimensions[slice.x];
  const series = valuesOf(sweep, slice.by).map(({ pick, label }, index) => ({
    pick,
    index,
    title: label && `${sweep.dimensions[slice.by ?? -1]?.title} ${label}`,
  }));
  const data = valuesOf(sweep, slice.x).map(({ pick, label }) => ({
    label,
    rows: series.map((each) => rowAt(sweep, rows, slice, pick, each.pick)),
  }));
  type Point = (typeof data)[number];
  const values = rows.map((row) => row.figures[metric] ?? 0);
  // One wild interval must not flatten the chart.
  const highest = Math.min(
    1.5 * Math.max(...values),
    Math.max(...values, ...rows.map((row) => row.intervals[metric]?.[1] ?? 0)),
  );
  const ticks = ticksUpTo(highest, unit.size);
  const longest = Math.max(...data.map(({ label }) => label.length));
  // Side by side, so many names would print over each other.
  const isSlanted = !along?.numbers && longest * data.length > MOST_LETTERS_ACROSS;
  const slantHeight = isSlanted ? 5 * Math.min(longest, LONGEST_LABEL) : 0;
  return (
    <div>
      <ComposedChart
        responsive
        data={data}
        style={{ height: 250 + slantHeight }}
        margin={{ top: 12, right: 16 }}
        aria-label={`${METRICS[metric].title} by ${along?.title}`}
      >
        <CartesianGrid {...GRID} vertical={false} />
        <XAxis
          {...AXIS}
          dataKey="label"
          scale="band"
          height={44 + slantHeight}
          interval={data.length > (isSlanted ? 20 : 8) ? "preserveStartEnd" : 0}
          {...(isSlanted && { angle: -50, textAnchor: "end", tick: { width: 400 }, tickFormatter: shortened })}
          label={{ value: along?.title, position: "insideBottom" }}
        />
        <YAxis
          {...AXIS}
          domain={[0, ticks.at(-1) ?? 1]}
          allowDataOverflow
          ticks={ticks}
          tickFormatter={(value) => short(value / unit.size)}
          width={60}
          label={{ value: axisTitle(metric, unit), angle: -90, position: "insideLeft", textAnchor: "middle" }}
        />
        <Tooltip
          isAnimationActive={false}
          content={({ payload: [first], label }) => {
            const values = series.flatMap((entry) => {
              const row = (first?.payload as Point | undefined)?.rows[entry.index];
              const [value, interval] = [row?.figures[metric], row?.intervals[metric]];
              const range = interval ? ` (${interval.map((end) => number(end / unit.size)).join(" to ")})` : "";
              return value === undefined ? [] : { ...entry, value: inUnit(value, unit) + range };
            });
            return <Tip title={along?.setting ? `${along.title} ${label}` : String(label)} values={values} />;
          }}
        />
        {series.map(({ index }) => {
          const value = (point: Point) => point.rows[index]?.figures[metric];
          const whiskers = (
            <ErrorBar
              key="whiskers"
              dataKey={(point: Point) =>
                point.rows[index]?.intervals[metric]?.map((end) => Math.abs(end - (value(point) ?? 0)))
              }
              direction="y"
              width={4}
              isAnimationActive={false}
              stroke={along?.numbers ? seriesColour(index) : "var(--mantine-color-bright)"}
              strokeWidth={1.25}
            />
          );
          return along?.numbers ? (
            <Line
              key={index}
              {...lineStyle(index)}
              dataKey={value}
              dot={{ r: 3, fill: seriesColour(index), strokeDasharray: "" }}
            >
              {whiskers}
            </Line>
          ) : (
            <Bar
              key={index}
              dataKey={value}
              fill={series.length > 1 ? seriesColour(index) : "var(--bar)"}
              maxBarSize={64}
              isAnimationActive={false}
            >
              {whiskers}
            </Bar>
          );
        })}
      </ComposedChart>
      {series.length > 1 && <Legend entries={series} />}
    </div>
  );
}

function HeatMap({ sweep, slice, rows, metric, unit }: ChartProps) {
  const columns = valuesOf(sweep, slice.x);
  const highest = Math.max(...rows.map((row) => row.figures[metric] ?? 0));
  return (
    <div>
      <table className="heat-map" aria-label="Heat map">
        <thead>
          <tr>
            <td style={{ background: "none" }} />
            <th colSpan={columns.length}>{sweep.dimensions[slice.x]?.title}</th>
          </tr>
          <tr>
            <th>{sweep.dimensions[slice.by ?? -1]?.title}</th>
            {columns.map(({ pick, label }) => (
              <th key={pick}>{label}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {valuesOf(sweep, slice.by).map((line) => (
            <tr key={line.pick}>
              <th scope="row">{line.label}</th>
              {columns.map(({ pick }) => {
                const value = rowAt(sweep, rows, slice, pick, line.pick)?.figures[metric];
                return (
                  <td
                    key={pick}
                    title={exactly(value, metric)}
                    style={{ "--share": (value ?? 0) / highest } as CSSProperties}
                  >
                    {scaled(value, unit)}
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
      <Text size="xs" c="dimmed" ta="right" mt={4}>
        {axisTitle(metric, unit)}. Stronger colour is more, from zero.
      </Text>
    </div>
  );
}
