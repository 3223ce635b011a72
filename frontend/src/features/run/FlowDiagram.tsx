import type { DeviceFlow, LayerOutline, Schemas } from "../../api/types";
import { outlineLines, spansHosts } from "../../components/layerNodes";
import { type DiagramNode, type Line, StackDiagram } from "../../components/StackDiagram";
import { latency, number, size } from "../../lib/format";

function flowLines(flow: DeviceFlow): Line[] {
  if (flow.request_bytes === null || flow.await_us === null) return [{ text: "idle" }];
  return [
    { text: `${number(flow.iops)} IOPS of ${size(flow.request_bytes)}`, tone: "plain" },
    { text: `queue ${number(Math.round(flow.queue_length * 10) / 10)} · await ${latency(flow.await_us)}` },
    ...flow.marks.map((text): Line => ({ text, tone: "caution" })),
  ];
}

type Tail = Schemas["Tail-Output"];

function tailLines({ layer, part }: DeviceFlow, tails: Tail[]): Line[] {
  return tails
    .filter((tail) => tail.layer === (part ? `${layer}/${part}` : layer) && tail.requests > 0)
    .map(({ direction, p99_us, why_unknown }) =>
      p99_us
        ? { text: `${direction} p99 ${latency(p99_us)}`, tone: "plain" }
        : { text: `${direction} p99 unknown: ${why_unknown}` },
    );
}

type Props = { layers: LayerOutline[]; flow: DeviceFlow[]; live?: boolean; tails?: Tail[] };

/** The stack with each device's rates. Hidden devices, such as RAID legs, hang beneath their layer. */
export function FlowDiagram({ layers, flow, live, tails = [] }: Props) {
  const linesOf = (device: DeviceFlow) => [...flowLines(device), ...tailLines(device, tails)];
  const nodes = layers.flatMap((layer): DiagramNode[] => {
    const own = flow.find((each) => each.layer === layer.id && each.part === null);
    const parts = flow.filter((each) => each.layer === layer.id && each.part !== null);
    const lines = own ? linesOf(own) : outlineLines(layer, spansHosts(layers)).slice(0, 1);
    // Live, a steady height keeps the diagram from jumping.
    const padded = live && layer.measurable && lines.length < 2 ? [...lines, { text: "\u00a0" }] : lines;
    const partNodes = parts.map((part) => ({
      ...layer,
      id: `${layer.id}/${part.part}`,
      title: `${layer.title}: ${part.part}`,
      lines: linesOf(part),
    }));
    return [
      { ...layer, lines: padded, on: parts.length > 0 ? partNodes.map((node) => node.id) : layer.on },
      ...partNodes,
    ];
  });
  return <StackDiagram nodes={nodes} nodeWidth={190} />;
}
