import { expect, test } from "vitest";
import { alikeGroups } from "./alike";

const disk = (name: string, scheduler: string) => ({
  kind: "disk",
  title: `Disk ${name}`,
  settings: { device: `sd${name}`, size: "1 TiB", scheduler },
});

test("a shelf shows what it shares once, and each difference", () => {
  const volume = { kind: "linear_lv", title: "LV", settings: { size: "1 GiB" } };
  expect(alikeGroups([disk("a", "none"), disk("b", "bfq"), disk("c", "none"), volume])).toEqual([
    {
      title: "Disk a to Disk c",
      shared: { size: "1 TiB" },
      own: { "Disk a": "sda · scheduler none", "Disk b": "sdb · scheduler bfq", "Disk c": "sdc · scheduler none" },
    },
    { title: "LV", shared: { size: "1 GiB" } },
  ]);
});
