import { expect, test } from "vitest";
import { asLocalInput, columnsOf, ticksOf } from "./timeAxis";

test("a column has its highest await, an idle one has zero, and a gap has none", () => {
  const stretches = [
    { start_ms: -5000, seconds: 6, await_us: 70 },
    { start_ms: 500, seconds: 1, await_us: 900 },
    { start_ms: 3000, seconds: 9, await_us: 0 },
  ];
  expect(columnsOf(stretches, [0, 4000], 4)).toEqual([900, 900, undefined, 0]);
});

test("ticks fall on round times of the local clock, and midnight shows the day", () => {
  const from = new Date(2027, 0, 3, 21, 7).getTime();
  const ticks = ticksOf([from, from + 6 * 3_600_000], 3);
  expect(ticks.map(({ at }) => asLocalInput(at).slice(11))).toEqual(["22:00:00", "00:00:00", "02:00:00"]);
  expect(ticks[1]?.label).toContain("4");
});
