import { expect, test } from "vitest";
import { duration, exactSize, interval, latency, number, signedPercent, size, stopwatch, ticksUpTo } from "./format";

test("figures have three digits, and binary units", () => {
  expect([number(31964.2), number(12.345), size(1536), latency(428), latency(101_500)]).toEqual([
    "31,964",
    "12.3",
    "1.5 KiB",
    "428 µs",
    "102 ms",
  ]);
});

test("a size in a form is never rounded", () => {
  expect([exactSize(4096), exactSize(1536 * 1024 ** 2), exactSize(4608), exactSize(0)]).toEqual([
    "4 KiB",
    "1536 MiB",
    "4608 B",
    "0 B",
  ]);
});

test("a change that rounds to nothing has no sign", () => {
  expect([signedPercent(-60.04), signedPercent(-0.01), signedPercent(1234.5)]).toEqual(["−60.0%", "0.0%", "+1,235%"]);
  expect(interval([-62, 1.25])).toBe("−62.0 to +1.3%");
});

test("durations carry into the next unit", () => {
  expect([duration(7199), duration(300_000), stopwatch(3_725_000)]).toEqual(["2 h 0 min", "3.5 days", "1:02:05"]);
});

test("ticks start at zero and cover the largest value", () => {
  expect(ticksUpTo(1214)).toEqual([0, 250, 500, 750, 1000, 1250]);
  expect(ticksUpTo(0).at(-1)).toBe(1);
});
