import { expect, test } from "vitest";
import { barAxis } from "./barAxis";

const chart = (value?: number, ends: number[] = []) => [{ value, ends }];

test("charts of like size share an axis, whiskers included", () => {
  const [read, write] = [chart(1200, [1030, 1340]), chart(1218)];
  expect(barAxis("iops", write, [read, chart()]).ticks).toEqual([0, 500, 1000, 1500]);
  expect(barAxis("iops", read, [write])).toEqual(barAxis("iops", write, [read]));
});

test("a shared axis has one unit", () => {
  const [quick, slow] = [chart(900), chart(1400)];
  expect(barAxis("lat_mean_us", slow, [quick])).toEqual(barAxis("lat_mean_us", quick, [slow]));
});

test("neither a far larger neighbour nor a wild interval flattens a chart", () => {
  expect(barAxis("iops", chart(100), [chart(9000)]).ticks.at(-1)).toBe(100);
  expect(barAxis("iops", chart(100, [10, 900]), []).ticks.at(-1)).toBe(100);
});
