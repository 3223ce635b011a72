import { expect, test } from "vitest";
import { clockAxis, clockSpan, clockTitle } from "./clock";

const night = { local_ms: Date.parse("2027-01-04T03:04:59.600Z"), seconds: 600, zone: "CET", has_date: true };

test("a time is the recording's own, whatever the reader's zone", () => {
  expect(clockSpan(night, 300, 315)).toBe("03:10:00 to 03:10:15 CET");
  expect(clockSpan(night, 300, 300.2)).toBe("03:10:00 CET");
});

test("a recording of several days has dates, and a text gets no date or zone that it lacks", () => {
  const long = { ...night, seconds: 200_000 };
  expect(clockSpan(long, 0, 86_400)).toBe("2027-01-04 03:05:00 to 2027-01-05 03:05:00 CET");
  const bare = { ...long, zone: null, has_date: false };
  expect([clockSpan(bare, 0, 60, true), clockTitle(bare)]).toEqual([
    "03:05:00 to 03:06:00",
    "Time (the text names no zone)",
  ]);
});

test("ticks fall on round times", () => {
  const labels = (to: number) => {
    const { ticks, tickFormatter } = clockAxis(night, 0, to);
    return ticks.map(tickFormatter);
  };
  expect(labels(600)).toEqual(["03:06", "03:08", "03:10", "03:12", "03:14"]);
  expect(labels(86_400)).toEqual(["06:00", "12:00", "18:00", "2027-01-05"]);
});
