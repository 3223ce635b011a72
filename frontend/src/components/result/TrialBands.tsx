import { usePlotArea, useXAxisScale } from "recharts";
import type { Step } from "../../api/types";

const CHARACTER_WIDTH = 6;
const FEWEST_CHARACTERS = 4;
export const LABEL_HEIGHT = 30;

export type Band = { step: Step; from: number; to: number };

/** The step's title without its verb: what was measured, and with which workload. */
const linesOf = ({ title }: Step) => title.replace(/^Measure /, "").split(/: (.*)/, 2);

/** Workloads' names mostly differ at the end, as in "random read" and "random write". */
function shortened(line: string, room: number, keepEnd: boolean): string {
  if (line.length <= room) return line;
  return keepEnd ? `…${line.slice(1 - room)}` : `${line.slice(0, room - 1)}…`;
}

/** One shape for all, since each of Recharts' own areas makes its chart compute everything again. */
export function TrialBands({ bands, labelled }: { bands: Band[]; labelled: boolean }) {
  const [across, area] = [useXAxisScale(), usePlotArea()];
  if (!across || !area) return null;
  return bands.map(({ step, from, to }, index) => {
    const [left, right] = [across(from) ?? 0, across(to) ?? 0];
    const next = bands[index + 1];
    const labelEnd = next ? (across(next.from) ?? right) : area.x + area.width;
    const room = Math.floor((labelEnd - left) / CHARACTER_WIDTH);
    const rise = labelled ? LABEL_HEIGHT : 0;
    return (
      <g key={step.index} data-trial={step.index}>
        <rect
          x={left}
          y={area.y - rise}
          width={Math.max(0, right - left - 1)}
          height={area.height + rise}
          fill="var(--bar)"
          fillOpacity={0.1}
        />
        {labelled &&
          room >= FEWEST_CHARACTERS &&
          linesOf(step).map((line, row) => (
            <text
              key={line}
              x={left + 3}
              y={area.y - rise + 12 * (row + 1)}
              fontSize={11}
              fill={`var(--mantine-color-${row ? "dimmed" : "bright"})`}
            >
              {shortened(line, room, row > 0)}
            </text>
          ))}
      </g>
    );
  });
}
