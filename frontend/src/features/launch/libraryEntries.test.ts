import { expect, test } from "vitest";
import { entriesOf } from "./libraryEntries";

const part = (name) => ({ group: "Applications", stands_for: null, workload: { name, together: "PostgreSQL" } });

test("copies of a preset's parts are offered by their own names", () => {
  const entries = entriesOf({ saved: [part("Fast log"), part("Slow log")], presets: [part("Log"), part("Reads")] });
  expect(entries.map(({ title, workloads, isPreset }) => [title, workloads.length, isPreset])).toEqual([
    ["Fast log", 1, false],
    ["Slow log", 1, false],
    ["PostgreSQL", 2, false],
    ["PostgreSQL", 2, true],
  ]);
});
