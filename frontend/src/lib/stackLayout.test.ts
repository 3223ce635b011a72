import { expect, test } from "vitest";
import { arrange } from "./stackLayout";

test.each([
  [24, 900],
  [6, 1200],
  [6, 460],
  [3, 460],
])("%i disks fit in %i px without overlapping, beneath their group", (length, room) => {
  const disks = Array.from({ length }, (_, index) => ({ id: `d${index}`, on: [], height: 50 }));
  const { width, box } = arrange([...disks, { id: "vg", on: disks.map(({ id }) => id), height: 50 }], 200, room);
  const boxes = disks.map(({ id }) => box(id));
  expect(width).toBeLessThanOrEqual(room);
  expect(boxes.every(({ x, y }) => x >= 100 && x <= width - 100 && y > box("vg").y + 50)).toBe(true);
  const touching = boxes.filter((a) =>
    boxes.some((b) => a !== b && Math.abs(a.x - b.x) < 200 && Math.abs(a.y - b.y) < 50),
  );
  expect(touching).toEqual([]);
});
