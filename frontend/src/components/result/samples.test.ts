import { expect, test } from "vitest";
import { mergeSeries, onOneAxis } from "./samples";

const series = (id, at_ms, host = "a") => ({ id, host, at_ms, metrics: { tps: at_ms.map((at) => at / 10) } });

test("a sample that is both fetched and streamed counts once", () => {
  expect(mergeSeries([series(1, [1000, 2000])], [series(1, [2000, 3000])], 60_000)).toEqual([
    series(1, [1000, 2000, 3000]),
  ]);
});

test("a tab left open keeps only its window", () => {
  expect(mergeSeries([series(1, [1000]), series(2, [1000, 8000])], [series(2, [9000])], 5000)).toEqual([
    series(2, [8000, 9000]),
  ]);
});

test("hosts share ticks, and missing seconds stay empty", () => {
  const moments = onOneAxis([series(1, [1000, 2003, 3998]), series(2, [1499, 2501], "b")], 1000);
  expect(moments.map((moment) => moment.indexes)).toEqual([{ 1: 0, 2: 0 }, { 1: 1, 2: 1 }, {}, { 1: 2 }]);
});
