import { expect, test } from "vitest";
import { shortDeviceName } from "./deviceNames";

test.each([
  ["/dev/sdb", "sdb"],
  ["/dev/mapper/data-db", "data-db"],
  ["/srv/dev/db", "/srv/dev/db"],
  ["/srv/dev/mapper/x", "/srv/dev/mapper/x"],
  ["/dev/shm", "/dev/shm"],
])("%s is drawn as %s", (path, name) => expect(shortDeviceName(path)).toBe(name));
