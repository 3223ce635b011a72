import { expect, test } from "vitest";
import { rescaled } from "./rescale";

const filled = (disks, size) => {
  const members = Array.from({ length: disks }, (_, index) => ({ id: `d${index}`, kind: "disk", on: [] }));
  const array = { id: "md", kind: "md", on: members.map(({ id }) => id), size_bytes: size, chunk_bytes: 65536 };
  return { topology: { layers: [...members, array] }, workloads: [{ region_bytes: size, runtime_s: 10 }] };
};

test.each([2, 3])("a new size or %i disks leave what the user edited", (disks) => {
  const draft = filled(2, 100);
  draft.topology.layers[2].chunk_bytes = "16k";
  draft.workloads[0].runtime_s = 99;
  const wanted = filled(disks, 200);
  wanted.topology.layers[disks].chunk_bytes = "16k";
  wanted.workloads[0].runtime_s = 99;
  expect(rescaled(draft, filled(2, 100), filled(disks, 200))).toEqual(wanted);
});

test("a new size reaches an added preset, and no workload that has a scale of its own", () => {
  const draft = filled(2, 100);
  const own = { name: "Mine", region_bytes: 20 * 1024 ** 3, runtime_s: 600 };
  draft.workloads.push({ ...draft.workloads[0], name: "Preset" }, own);
  const [, preset, mine] = rescaled(draft, filled(2, 100), filled(2, 200)).workloads;
  expect([preset.region_bytes, mine]).toEqual([200, own]);
});

test("a template's own workload follows all that a parameter changes in it, such as its jobs", () => {
  const withJobs = (jobs) => ({ ...filled(2, 100), workloads: [{ name: "Random", jobs, depth: 64 }] });
  const draft = withJobs(1);
  draft.workloads[0].depth = 8;
  expect(rescaled(draft, withJobs(1), withJobs(6)).workloads).toEqual([{ name: "Random", jobs: 6, depth: 8 }]);
});
