import { expect, test } from "vitest";
import { addOnTop, addTwin, footings, insertAbove, kindsOnTop, remove, runsBetween } from "./edits";

const DEVICES = ["disk", "crypt", "linear_lv"];
const kind = (name, sits_on_kinds, rest = {}) => [
  name,
  { kind: name, id_stem: name, sits_on_kinds, fewest_beneath: 1, most_beneath: 1, most_above: 1, ...rest },
];
const kinds = Object.fromEntries([
  kind("disk", [], { fewest_beneath: 0, most_beneath: 0 }),
  kind("crypt", DEVICES),
  kind("volume_group", DEVICES, { most_beneath: 64, most_above: 64 }),
  kind("linear_lv", ["volume_group"]),
]);
const a = { id: "a", kind: "disk", on: [] };
const b = { id: "b", kind: "disk", on: [] };
const vg = { id: "vg", kind: "volume_group", on: ["a", "b"] };
const lv = { id: "lv", kind: "linear_lv", on: ["vg"], pvs: ["a"] };
const stack = [a, b, vg, lv];

test("a new group takes every free disk", () => {
  expect(addOnTop([a, b], a, kinds.volume_group).layers.at(-1).on).toEqual(["a", "b"]);
});

test("a disk that is in use takes nothing more on top, but a group does", () => {
  expect(kindsOnTop(stack, a, kinds)).toEqual([]);
  expect(kindsOnTop(stack, vg, kinds)).toEqual([kinds.linear_lv]);
});

test("inserting a layer repoints the group and the volume's devices, and removing it puts them back", () => {
  expect(runsBetween(stack, a, kinds)).toContainEqual([kinds.crypt]);
  const { layers } = insertAbove(stack, a, [kinds.crypt]);
  expect([layers[2].on, layers[3].pvs]).toEqual([["crypt", "b"], ["crypt"]]);
  expect(remove(layers, layers[4], kinds).layers).toEqual(stack);
});

test("nothing fits between a group and its volume", () => {
  expect(runsBetween(stack, vg, kinds)).toEqual([]);
});

test("a twin joins the group", () => {
  expect(addTwin(stack, a, kinds).layers[2].on).toEqual(["a", "b", "disk"]);
});

test("a layer is never offered what stands on it", () => {
  expect(footings(stack, vg, kinds)).toEqual([a, b]);
});
