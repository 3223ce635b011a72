import { expect, test } from "vitest";
import { reviving } from "./reviving";

test.each([
  ["systemd", "sudo systemctl start iostrata-worker"],
  ["container", "docker compose --profile storage start"],
  ["hand", "/opt/worker --dir /data run"],
])("a worker that was started by %s ends with %s", (started_by, last) => {
  expect(reviving({ started_by, command: "/opt/worker --dir /data" }).split("\n").at(-1)).toBe(last);
});
