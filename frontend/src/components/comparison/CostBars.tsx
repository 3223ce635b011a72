import { Bar, DefaultZIndexes, usePlotArea, useXAxisScale, ZIndexLayer } from "recharts";
import type { Change } from "../../api/types";
import { seriesColour } from "../../lib/colours";
import { signedPercent } from "../../lib/format";
import { nothing } from "../result/ChartParts";

const BAR_HEIGHT = 16;
export const BAR_PITCH = BAR_HEIGHT + 1;
const CAP = 3;
const INK = "var(--mantine-color-bright)";

type Props = { groups: { index: number; cost?: Change }[][]; domain: [number, number] };

const zero = () => 0;

/** One layer for all runs, since each of Recharts' own bars makes its chart compute everything again. */
export function CostBars({ groups, domain: [least, most] }: Props) {
  const [scale, area] = [useXAxisScale(), usePlotArea()];
  const across = (percent: number) => scale?.(Math.min(most, Math.max(least, percent))) ?? 0;
  // An end that lies beyond the axis gets no cap.
  const cap = (end: number, y: number) => (end < least || end > most ? "" : `M${across(end)},${y - CAP}v${2 * CAP}`);
  const whisker = ([low = 0, high = 0]: number[], y: number) =>
    `M${across(low)},${y}H${across(high)}${cap(low, y)}${cap(high, y)}`;
  return (
    <>
      {/* The axes and the tooltip need one. */}
      <Bar dataKey={zero} isAnimationActive={false} shape={nothing} />
      <ZIndexLayer zIndex={DefaultZIndexes.bar}>
        {scale &&
          area &&
          groups.flatMap((bars, group) =>
            bars.map(({ index, cost }, place) => {
              if (!cost || cost.change_percent === null) return null;
              const y = area.y + (area.height * (group + 0.5)) / groups.length + BAR_PITCH * (place - bars.length / 2);
              const [from, to] = [across(0), across(cost.change_percent)];
              return (
                <g key={y} data-cost>
                  <rect
                    x={Math.min(from, to)}
                    y={y}
                    width={Math.max(1, Math.abs(to - from))}
                    height={BAR_HEIGHT}
                    fill={seriesColour(index)}
                  />
                  {cost.interval_percent && (
                    <path
                      d={whisker(cost.interval_percent.map(Number), y + BAR_HEIGHT / 2)}
                      stroke={INK}
                      strokeWidth={1.25}
                    />
                  )}
                  <text x="100%" y={y + 12} textAnchor="end" fontSize={12} fill={INK}>
                    {signedPercent(cost.change_percent)}
                  </text>
                </g>
              );
            }),
          )}
      </ZIndexLayer>
    </>
  );
}
