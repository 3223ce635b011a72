import { Graph, layout } from "@dagrejs/dagre";
import { Text } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { type CSSProperties, useMemo } from "react";
import type { LayerKind } from "../api/types";
import { FAMILY_COLOURS } from "../lib/colours";

export type Line = { text: string; tone?: "error" | "caution" | "plain" };

export type DiagramNode = {
  id: string;
  title: string;
  on: string[];
  family: LayerKind["family"];
  measurable: boolean;
  lines: Line[];
};

type Props = { nodes: DiagramNode[]; selected?: string; onSelect?: (id: string) => void; nodeWidth?: number };

const MARGIN = 4;
const SMALLEST_SCALE = 0.7;
const TONES = { error: "var(--mantine-color-error)", caution: "var(--caution)", plain: undefined };

type Box = { x: number; y: number; width: number; height: number };

function arrange(nodes: DiagramNode[], nodeWidth: number) {
  const graph = new Graph().setGraph({ rankdir: "TB", nodesep: 12, ranksep: 24, marginx: MARGIN, marginy: MARGIN });
  for (const node of nodes) graph.setNode(node.id, { width: nodeWidth, height: 33 + 17 * node.lines.length });
  const edges = nodes.flatMap((node) =>
    node.on.filter((id) => id !== node.id && graph.hasNode(id)).map((id) => [node.id, id] as const),
  );
  for (const [upper, lower] of edges) graph.setEdge(upper, lower, {});
  layout(graph, { disableOptimalOrderHeuristic: true });
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, edges, box: (id: string) => graph.node(id) as Box };
}

function connector(upper: Box, lower: Box): string {
  const [top, bottom] = [upper.y + upper.height / 2, lower.y - lower.height / 2];
  return `M${upper.x},${top} V${bottom - 12} H${lower.x} V${bottom}`;
}

/** The stack as it stands, with its sources at the bottom. */
export function StackDiagram({ nodes, selected, onSelect, nodeWidth = 210 }: Props) {
  const { ref, width: room } = useElementSize();
  const { width, height, edges, box } = useMemo(() => arrange(nodes, nodeWidth), [nodes, nodeWidth]);
  const Node = onSelect ? "button" : "div";
  const zoom = Math.max(SMALLEST_SCALE, Math.min(1, (room || width) / width));
  return (
    <section
      ref={ref}
      aria-label="Stack diagram"
      tabIndex={width * zoom > room + 1 ? 0 : undefined}
      style={{ overflowX: "auto" }}
    >
      <div style={{ position: "relative", width, height, margin: "0 auto", zoom }}>
        <svg width={width} height={height} aria-hidden="true" fill="none" stroke="var(--unsure-fill)" strokeWidth={2}>
          {edges.map(([upper, lower]) => (
            <path key={`${upper} ${lower}`} d={connector(box(upper), box(lower))} strokeLinejoin="round" />
          ))}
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
                onClick: () => onSelect(node.id),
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
    </section>
  );
}
