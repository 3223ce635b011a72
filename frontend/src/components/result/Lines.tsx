import { memo, useCallback, useId } from "react";
import { Curve, DefaultZIndexes, Line, usePlotArea, useXAxisScale, useYAxisScale, ZIndexLayer } from "recharts";
import { seriesColour, seriesDashes } from "../../lib/colours";
import { nothing } from "./ChartParts";

export type Point = { x: number; y: number | null; range?: [number, number] };
export type Plotted = { index: number; points: Point[] };

type Props = { lines: Plotted[]; floor?: number; dots?: boolean; clipped?: boolean };

const FEWEST_WITHOUT_DOTS = 16;

/** Each of Recharts' own lines makes its chart compute everything again, which is too slow for dozens. */
export const Lines = memo(({ lines, floor = 0, dots = true, clipped }: Props) => {
  const [across, up] = [useXAxisScale(), useYAxisScale()];
  const [area, clip] = [usePlotArea(), useId()];
  const atFloor = useCallback(() => floor, [floor]);
  return (
    <>
      {/* The axes and the tooltip need one. It would draw a dot for a single sample, whatever `dot` says. */}
      <Line dataKey={atFloor} opacity={0} dot={false} activeDot={false} isAnimationActive={false} shape={nothing} />
      <ZIndexLayer zIndex={DefaultZIndexes.line}>
        {clipped && area && (
          <clipPath id={clip}>
            <rect x={area.x - 3} y={area.y - 3} width={area.width + 6} height={area.height + 6} />
          </clipPath>
        )}
        {across &&
          up &&
          lines.map(({ index, points }) => {
            const placed = points.map(({ x, y }) => ({ x: across(x) ?? null, y: y === null ? null : (up(y) ?? null) }));
            const edge = (end: 0 | 1) =>
              points.map(({ x, range }) => ({ x: across(x) ?? null, y: range ? (up(range[end]) ?? null) : null }));
            // No line leads to a point between two gaps.
            const isAlone = (at: number) => [at - 1, at + 1].every((other) => (placed[other]?.y ?? null) === null);
            const dotted = placed.filter((_, at) => dots && (placed.length < FEWEST_WITHOUT_DOTS || isAlone(at)));
            return (
              <g key={index} clipPath={clipped ? `url("#${clip}")` : undefined}>
                {points.some(({ range }) => range) && (
                  <Curve
                    points={edge(1)}
                    baseLine={edge(0)}
                    layout="horizontal"
                    stroke="none"
                    fill={seriesColour(index)}
                    fillOpacity={0.2}
                  />
                )}
                <Curve
                  className="recharts-line-curve"
                  points={placed}
                  fill="none"
                  stroke={seriesColour(index)}
                  strokeDasharray={seriesDashes(index)}
                  strokeWidth={1.75}
                />
                {dotted.map(
                  ({ x, y }) =>
                    x !== null && y !== null && <circle key={x} cx={x} cy={y} r={2} fill={seriesColour(index)} />,
                )}
              </g>
            );
          })}
      </ZIndexLayer>
    </>
  );
});
