import { Tooltip } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { Link } from "@tanstack/react-router";
import { type PointerEvent, useRef } from "react";
import type { Schemas } from "../../api/types";
import { exactMoment, latency } from "../../lib/format";
import { causeOf, hasStalled, kindOf, lengthOf } from "./incidents";
import { columnsOf, type Span, ticksOf } from "./timeAxis";

const COLUMN_PX = 3;
const TICK_PX = 110;
const SHORTEST_DRAG_PX = 4;
// A click picks about this share of what is shown.
const CLICKED_SHARE = 0.02;

type Props = { timeline: Schemas["Timeline"]; span: Span; picked?: Span; onPick: (span: Span) => void };

export function TimelineStrip({ timeline: { stretches, marks }, span, picked, onPick }: Props) {
  const { ref, width } = useElementSize();
  const anchor = useRef<{ time: number; x: number }>(null);
  const [from, to] = span;
  const columns = columnsOf(stretches, span, Math.max(1, Math.round(width / COLUMN_PX)));
  const powers = columns.flatMap((us) => (us ? [Math.log10(us)] : []));
  const [low, high] = powers.length ? [Math.floor(Math.min(...powers) - 0.2), Math.ceil(Math.max(...powers))] : [2, 4];
  const heightOf = (us: number) => Math.max(1, us ? (100 * (Math.log10(us) - low)) / (high - low) : 0);
  const percent = (time: number) => (100 * (Math.min(to, Math.max(from, time)) - from)) / (to - from);
  const placed = (start: number, end: number) => ({
    left: `${percent(start)}%`,
    width: `${percent(end) - percent(start)}%`,
  });
  const timeAt = ({ clientX, currentTarget }: PointerEvent) => {
    const box = currentTarget.getBoundingClientRect();
    return from + Math.min(1, Math.max(0, (clientX - box.left) / box.width)) * (to - from);
  };
  const drag = (event: PointerEvent) => {
    if (!anchor.current) return;
    const [time, half] = [timeAt(event), (CLICKED_SHARE * (to - from)) / 2];
    const isClick = Math.abs(event.clientX - anchor.current.x) < SHORTEST_DRAG_PX;
    const ends = isClick ? [time - half, Math.min(to, time + half)] : [anchor.current.time, time];
    onPick([Math.min(...ends), Math.max(...ends)]);
  };
  const path = (shape: (us: number | undefined) => number) =>
    columns.map((us, at) => (shape(us) ? `M${at} 100h1v${-shape(us)}h-1z` : "")).join("");
  return (
    <div className="timeline">
      <div className="timeline-marks">
        {marks
          .filter(({ began, last_seen }) => Date.parse(last_seen) >= from && Date.parse(began) <= to)
          .map((mark) => {
            const when = `${kindOf(mark)} at ${exactMoment(mark.began)}, for ${lengthOf(mark)}.`;
            return (
              <Tooltip key={mark.id} label={`${when} ${causeOf(mark)}`} multiline maw={420} events={EVENTS}>
                <Link
                  to="/incidents/$incidentId"
                  params={{ incidentId: String(mark.id) }}
                  aria-label={`${when} ${causeOf(mark)}`}
                  data-stall={hasStalled(mark) || undefined}
                  style={placed(Date.parse(mark.began), Date.parse(mark.last_seen))}
                />
              </Tooltip>
            );
          })}
      </div>
      <div
        ref={ref}
        className="timeline-plot"
        onPointerDown={(event) => {
          event.currentTarget.setPointerCapture(event.pointerId);
          anchor.current = { time: timeAt(event), x: event.clientX };
        }}
        onPointerMove={drag}
        onPointerUp={(event) => {
          drag(event);
          anchor.current = null;
        }}
        onPointerCancel={() => {
          anchor.current = null;
        }}
      >
        <svg viewBox={`0 0 ${columns.length} 100`} preserveAspectRatio="none" role="img" aria-label="Await over time">
          <path d={path((us) => (us === undefined ? 0 : 100))} fill="var(--surface)" />
          <path d={path((us) => (us === undefined ? 0 : heightOf(us)))} fill="var(--bar)" />
        </svg>
        {powers.length > 0 &&
          Array.from({ length: high - low }, (_, above) => 10 ** (low + above + 1)).map((us) => (
            <span key={us} className="timeline-level" style={{ top: `${100 - heightOf(us)}%` }}>
              <span>{latency(us)}</span>
            </span>
          ))}
        {picked && <span className="timeline-picked" style={placed(...picked)} />}
      </div>
      <div className="timeline-ticks">
        {ticksOf(span, Math.max(2, width / TICK_PX))
          .filter(({ at }) => percent(at) < 97)
          .map(({ at, label }) => (
            <span key={at} style={{ left: `${percent(at)}%` }}>
              {label}
            </span>
          ))}
      </div>
    </div>
  );
}

const EVENTS = { hover: true, focus: true, touch: false };
