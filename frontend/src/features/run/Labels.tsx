import { Alert, Button, Group, Stack, TagsInput, Text, Textarea, TextInput } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { api, isConflict, problemsOf, queryClient, unwrap } from "../../api/client";
import { filterChoicesQuery, runQuery } from "../../api/queries";
import type { Run, Schemas } from "../../api/types";
import { OnceButton } from "../../components/OnceButton";
import { Failure } from "../../components/Page";
import { messageAt } from "../../lib/problems";
import { useGuardedDraft } from "../../lib/useDraft";

/** Only what was edited is sent, so that it undoes nobody else's change to another field. */
type Edits = Partial<Pick<Run, "name" | "tags" | "note">> & { replacesNote?: string };

export async function editRun(id: number, body: Schemas["RunEdit"]): Promise<void> {
  await unwrap(api.PATCH("/api/runs/{run_id}", { params: { path: { run_id: id } }, body }));
  await queryClient.invalidateQueries(runQuery(id));
}

export function Labels({ run, close }: { run: Run; close: () => void }) {
  const draft = useGuardedDraft<Edits>(`labels of run ${run.id}`, {});
  const { replacesNote = run.note, ...edits } = draft.value;
  const edit = (change: Edits) => draft.set({ ...draft.latest(), ...change });
  const overtaken = edits.note !== undefined && ![replacesNote, edits.note].includes(run.note);
  const done = () => {
    draft.forget();
    close();
  };
  const saving = useMutation({
    // A note that has overtaken this one is on screen, and the button says that it will be replaced.
    mutationFn: () => editRun(run.id, edits.note === undefined ? edits : { ...edits, replaces_note: run.note }),
    onSuccess: done,
    onError: () => queryClient.invalidateQueries(runQuery(run.id)),
  });
  const problems = problemsOf(saving.error);
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        saving.mutate();
      }}
    >
      <Stack>
        <TextInput
          label="Name"
          data-autofocus
          value={edits.name ?? run.name}
          error={messageAt(problems, "name")}
          onChange={({ target }) => edit({ name: target.value })}
        />
        <TagsInput
          label="Tags"
          description="Press Enter or a comma after each tag."
          data={useQuery(filterChoicesQuery).data?.tag}
          value={edits.tags ?? run.tags}
          error={messageAt(problems, "tags")}
          onChange={(tags) => edit({ tags })}
        />
        <Textarea
          label="Note"
          description="Shown above the result, and in links made from now on."
          rows={4}
          value={edits.note ?? run.note}
          error={messageAt(problems, "note")}
          onChange={({ target }) => edit({ note: target.value, replacesNote })}
        />
        {overtaken && (
          <Alert color="yellow" title="Someone else has changed the note since you began">
            <Text size="sm" className="note wraps">
              {run.note || "They removed it."}
            </Text>
          </Alert>
        )}
        {problems.length === 0 && !(overtaken && isConflict(saving.error)) && <Failure error={saving.error} />}
        <Group justify="flex-end" gap="xs">
          {draft.changed && (
            <Button variant="default" onClick={done}>
              Discard changes
            </Button>
          )}
          <OnceButton type="submit" loading={saving.isPending}>
            {overtaken ? "Save, and replace their note" : "Save"}
          </OnceButton>
        </Group>
      </Stack>
    </form>
  );
}
