import { Graph, layout } from "@dagrejs/dagre";

/** `x` and `y` are its centre. */
export type Box = { x: number; y: number; width: number; height: number };
type Node = { id: string; on: string[]; height: number };

const MARGIN = 4;
const GAP = 12;
const MOST_IN_A_ROW = 6;
const NARROWEST = 170;

/** Sources under the same layers go on a shelf, in rows, where one row would push some out of view. */
function shelvesOf(nodes: Node[], columns: number): Map<string, Node[]> {
  const shelves = new Map<string, Node[]>();
  for (const source of nodes.filter(({ on }) => on.length === 0)) {
    const uppers = nodes.filter(({ on }) => on.includes(source.id)).map(({ id }) => id);
    const shelf = `shelf of ${uppers.join()}`;
    if (uppers.length > 0) shelves.set(shelf, [...(shelves.get(shelf) ?? []), source]);
  }
  return new Map([...shelves].filter(([, members]) => members.length > columns));
}

export function arrange(nodes: Node[], wantedWidth: number, room: number) {
  // On a phone the boxes narrow, so that two sources still fit side by side.
  const abreast = Math.min(2, nodes.filter(({ on }) => on.length === 0).length);
  const nodeWidth = Math.min(wantedWidth, Math.max(NARROWEST, (room - 3 * GAP - 2 * MARGIN) / abreast));
  const graph = new Graph().setGraph({ rankdir: "TB", nodesep: GAP, ranksep: 24, marginx: MARGIN, marginy: MARGIN });
  const pitch = nodeWidth + GAP;
  const columns = Math.max(2, Math.min(MOST_IN_A_ROW, Math.floor((room - GAP - 2 * MARGIN) / pitch)));
  const shelves = shelvesOf(nodes, columns);
  const shelfOf = new Map([...shelves].flatMap(([shelf, members]) => members.map(({ id }) => [id, shelf] as const)));
  const rowPitch = (members: Node[]) => Math.max(...members.map(({ height }) => height)) + GAP;
  for (const { id, height } of nodes) if (!shelfOf.has(id)) graph.setNode(id, { width: nodeWidth, height });
  for (const [id, members] of shelves) {
    const rows = Math.ceil(members.length / columns);
    graph.setNode(id, { width: columns * pitch + GAP, height: rows * rowPitch(members) + GAP });
  }
  const edges = nodes.flatMap((node) =>
    [...new Set(node.on.map((id) => shelfOf.get(id) ?? id))]
      .filter((id) => id !== node.id && graph.hasNode(id) && graph.hasNode(node.id))
      .map((id) => [node.id, id] as const),
  );
  for (const [upper, lower] of edges) graph.setEdge(upper, lower, {});
  layout(graph, { disableOptimalOrderHeuristic: true });
  const boxes = new Map(graph.nodes().map((id) => [id, graph.node(id) as Box]));
  for (const [shelf, members] of shelves) {
    const { x, y, width, height } = graph.node(shelf) as Box;
    members.forEach((member, index) => {
      boxes.set(member.id, {
        x: x - (width - GAP) / 2 + ((index % columns) + 0.5) * pitch,
        y: y - (height - GAP) / 2 + (Math.floor(index / columns) + 0.5) * rowPitch(members),
        width: nodeWidth,
        height: member.height,
      });
    });
  }
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, edges, shelves: [...shelves.keys()], box: (id: string) => boxes.get(id) as Box };
}
