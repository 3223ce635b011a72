import { expect, test } from "vitest";
import { foldBranches } from "./foldBranches";
import type { DiagramNode } from "./StackDiagram";

const node = (id: string, ...on: string[]): DiagramNode => ({
  id,
  on,
  title: id,
  family: "LVM",
  measurable: true,
  lines: [],
});
const clients = (count: number) => [
  node("vg"),
  ...Array.from({ length: count }, (_, n) => [node(`lv${n}`, "vg"), node(`client${n}`, `lv${n}`)]).flat(),
];

test("four branches are all shown", () => {
  expect(foldBranches(clients(4))).toEqual(clients(4));
});

test("of sixteen, the first two and the selected one stay", () => {
  const titles = foldBranches(clients(16), "client9").map(({ title }) => title);
  expect(titles).toEqual(["vg", "lv0", "client0", "lv1", "client1", "lv9", "client9", "13 more"]);
});
