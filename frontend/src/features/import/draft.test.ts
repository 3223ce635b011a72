import { expect, test } from "vitest";
import { reordered } from "../../components/arrangement/arrangement";
import { withFile, withoutFile } from "./draft";

const placed = (group) => ({ group, workload: "Reads", device: null });
const arrangement = { groups_are: "layers", groups: ["Disk", "LV"], placements: [placed(0), placed(1)] };

test("items follow their group when it moves, and are left out when it goes", () => {
  expect(reordered(arrangement, [1, 0]).placements).toEqual([placed(1), placed(0)]);
  expect(reordered(arrangement, [1])).toMatchObject({ groups: ["LV"], placements: [placed(null), placed(0)] });
});

test("adding and removing a file keeps what the user arranged", () => {
  const draft = { name: "", files: [{ name: "a", digest: "1", items: 2 }], arrangement };
  const more = withFile(draft, "LV", "2", [{ measured: {}, workload: "Reads" }]);
  expect(more.arrangement).toMatchObject({ groups: ["Disk", "LV", "LV 2"], placements: [0, 1, 2].map(placed) });
  expect(withoutFile(more, 0).arrangement).toMatchObject({ groups: ["LV 2"], placements: [placed(0)] });
  expect(withoutFile(more, 1)).toEqual(draft);
});

test("files of one name are told apart", () => {
  const draft = withFile(withFile({ name: "", files: [], arrangement: null }, "fio.txt", "1", []), "fio.txt", "2", []);
  expect(draft.files.map((file) => file.name)).toEqual(["fio.txt", "fio.txt 2"]);
});
