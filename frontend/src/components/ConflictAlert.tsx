import { Alert, Button, Group } from "@mantine/core";
import { useRole } from "../api/roles";
import type { Conflict } from "../api/useSavedDraft";
import { OnceButton } from "./OnceButton";

type Props = {
  conflict?: Conflict;
  name?: string;
  busy: boolean;
  /** Absent while the draft is not valid. */
  keepMine?: () => void;
  takeTheirs: () => void;
};

export function ConflictAlert({ conflict, name, busy, keepMine, takeTheirs }: Props) {
  const operator = useRole("operator");
  if (!conflict) return null;
  const deleted = conflict === "deleted";
  return (
    <Alert
      color="yellow"
      className="wraps"
      title={`“${name}” has been ${deleted ? "deleted" : "saved by someone else"} since you opened it`}
    >
      {deleted
        ? "What you see here is not saved anywhere."
        : `Your changes are still here. ${operator ? "Save them as a copy" : "Export them"} to keep both.`}
      <Group gap="xs" mt="xs">
        {operator && (
          <OnceButton size="xs" disabled={!keepMine} loading={busy} onClick={keepMine}>
            {deleted ? "Save it again" : "Save mine as a copy"}
          </OnceButton>
        )}
        {!deleted && (
          <Button size="xs" variant="default" onClick={takeTheirs}>
            Discard mine and show theirs
          </Button>
        )}
      </Group>
    </Alert>
  );
}
