import { Anchor, Text } from "@mantine/core";
import { useElementSize, useMergedRef } from "@mantine/hooks";
import { type CSSProperties, useEffect, useMemo, useRef, useState } from "react";
import type { LayerKind } from "../api/types";
import { FAMILY_COLOURS } from "../lib/colours";
import { arrange, type Box } from "../lib/stackLayout";
import { foldBranches } from "./foldBranches";

export type Line = { text: string; tone?: keyof typeof TONES };

export type DiagramNode = {
  id: string;
  title: string;
  on: string[];
  family: LayerKind["family"];
  measurable: boolean;
  lines: Line[];
};

type Props = { nodes: DiagramNode[]; selected?: string; onSelect?: (id: string) => void; nodeWidth?: number };

const SMALLEST_SCALE = 0.7;
const TONES = {
  worse: "var(--worse)",
  better: "var(--better)",
  error: "var(--mantine-color-error)",
  caution: "var(--caution)",
  plain: undefined,
};

function connector(upper: Box, lower: Box): string {
  const [top, bottom] = [upper.y + upper.height / 2, lower.y - lower.height / 2];
  return `M${upper.x},${top} V${bottom - 12} H${lower.x} V${bottom}`;
}

/** The stack as it stands, with its sources at the bottom. */
export function StackDiagram({ nodes: all, selected, onSelect, nodeWidth = 210 }: Props) {
  const [whole, showWhole] = useState(false);
  const folded = useMemo(() => foldBranches(all, selected), [all, selected]);
  const nodes = whole ? all : folded;
  const { ref, width: room } = useElementSize();
  const frame = useRef<HTMLElement>(null);
  const { width, height, edges, shelves, box } = useMemo(
    () =>
      arrange(
        nodes.map(({ id, on, lines }) => ({ id, on, height: 33 + 17 * lines.length })),
        nodeWidth,
        room / SMALLEST_SCALE,
      ),
    [nodes, nodeWidth, room],
  );
  const Node = onSelect ? "button" : "div";
  const zoom = Math.max(SMALLEST_SCALE, Math.min(1, (room || width) / width));
  // What is too wide even so opens on its middle, where the upper layers stand.
  useEffect(() => void frame.current?.scrollTo({ left: (width * zoom - room) / 2 }), [width, zoom, room]);
  return (
    <section
      ref={useMergedRef(ref, frame)}
      aria-label="Stack diagram"
      tabIndex={width * zoom > room + 1 ? 0 : undefined}
      style={{ overflowX: "auto" }}
    >
      <div style={{ position: "relative", width, height, margin: "0 auto", zoom }}>
        <svg width={width} height={height} aria-hidden="true" fill="none" stroke="var(--unsure-fill)" strokeWidth={2}>
          {edges.map(([upper, lower]) => (
            <path key={`${upper} ${lower}`} d={connector(box(upper), box(lower))} strokeLinejoin="round" />
          ))}
          {shelves.map((id) => {
            const { x, y, width, height } = box(id);
            return <rect key={id} x={x - width / 2} y={y - height / 2} width={width} height={height} rx={12} />;
          })}
        </svg>
        {nodes.map((node) => {
          const { x, y, ...extent } = box(node.id);
          const place = {
            left: x - extent.width / 2,
            top: y - extent.height / 2,
            width: extent.width,
            height: extent.height,
          };
          return (
            <Node
              key={node.id}
              className="layer-node"
              style={{ ...place, "--family": FAMILY_COLOURS[node.family] } as CSSProperties}
              title={[node.title, ...node.lines.map((line) => line.text)].join("\n")}
              data-measurable={node.measurable}
              data-faulty={node.lines.some((line) => line.tone === "error")}
              {...(onSelect && {
                type: "button",
                "aria-pressed": node.id === selected,
                onClick: () => (all.includes(node) ? onSelect(node.id) : showWhole(true)),
              })}
            >
              <Text span fw={600} fz="sm" lh="inherit" c="bright">
                {node.title}
              </Text>
              {node.lines.map(({ text, tone }) => (
                <Text span key={text} fz="xs" lh="inherit" c={tone ? TONES[tone] : "dimmed"}>
                  {text}
                </Text>
              ))}
            </Node>
          );
        })}
      </div>
      {folded !== all && (
        <Anchor component="button" size="xs" className="on-screen" onClick={() => showWhole(!whole)}>
          {whole ? "Fold similar branches" : "Show every branch"}
        </Anchor>
      )}
    </section>
  );
}
