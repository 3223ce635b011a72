import { expect, test } from "vitest";
import { splitValues } from "./quantities";

test.each([
  ["8k, 64 KiB,1M,", ["8k", "64 KiB", "1M"]],
  ["1 2  4", ["1", "2", "4"]],
  ["1,5G; 2G", ["1,5G", "2G"]],
  ["4 MB/s default 8 MB/s", ["4 MB/s", "default", "8 MB/s"]],
])("a typed list is split: %s", (text, values) => expect(splitValues(text)).toEqual(values));
