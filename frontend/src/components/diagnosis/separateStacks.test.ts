import { expect, test } from "vitest";
import { separateStacks } from "./separateStacks";

test("volumes that share an array are one stack, and a spare disk is another", () => {
  const devices = Object.entries({ sdc: [], db: ["md0"], logs: ["md0"], md0: ["sda", "sdb"], sda: [], sdb: [] });
  const stacks = separateStacks(devices.map(([id, on]) => ({ id, on })));
  expect(stacks.map((stack) => stack.map(({ id }) => id).sort())).toEqual([
    ["db", "logs", "md0", "sda", "sdb"],
    ["sdc"],
  ]);
});
