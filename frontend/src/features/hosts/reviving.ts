import type { Inventory } from "../../api/types";

/** The commands that start a silent worker again, in the way that it was started before. */
export function reviving({ started_by, command }: Pick<Inventory, "started_by" | "command">): string {
  if (started_by === "hand") return `${command} run`;
  if (started_by === "container") {
    return "# In the folder of its docker-compose.yml:\ndocker compose logs --tail 20\ndocker compose --profile storage start";
  }
  return "sudo journalctl --unit iostrata-worker --lines 20 --no-pager\nsudo systemctl start iostrata-worker";
}
