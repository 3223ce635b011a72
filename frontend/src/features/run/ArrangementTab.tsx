import { Alert, Button, Group, Stack, Text } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { api, isConflict, problemsOf, queryClient, unwrap } from "../../api/client";
import { useCheck } from "../../api/queries";
import type { Result, Run, Schemas } from "../../api/types";
import type { Arrangement } from "../../components/arrangement/arrangement";
import { Groups } from "../../components/arrangement/Groups";
import { Placements } from "../../components/arrangement/Placements";
import { Preview } from "../../components/arrangement/Preview";
import { OnceButton } from "../../components/OnceButton";
import { Failure, Loaded, Section } from "../../components/Page";
import { useView } from "../../components/result/view";
import { under } from "../../lib/problems";
import { same } from "../../lib/same";
import { useGuardedDraft } from "../../lib/useDraft";
import { importQuery, itemsOf } from "./ImportTabs";

/** `began` is what was saved when the editing began. */
type Edit = { arrangement?: Arrangement; began?: Arrangement };

export function ArrangementTab({ run }: { run: Run }) {
  return (
    <Loaded query={useQuery(importQuery(run))}>{(imported) => <Rearrange run={run} imported={imported} />}</Loaded>
  );
}

function Rearrange({ run, imported }: { run: Run; imported: Schemas["ImportView"] }) {
  const [, show] = useView();
  const saved = imported.arrangement;
  const draft = useGuardedDraft<Edit>(`arrangement of run ${run.id}`, {});
  const { arrangement = saved, began = saved } = draft.value;
  const changed = !same(arrangement, saved);
  const overtaken = changed && !same(began, saved);
  const arrange = (next: Arrangement) => draft.set(same(next, saved) ? {} : { arrangement: next, began });
  const files = imported.files.map(({ name, digest }) => ({ name, digest }));
  const preview = useCheck("import-preview", { files, arrangement }, (asked) =>
    unwrap(api.POST("/api/imports/preview", { body: asked as Schemas["ImportRequest"] })),
  );
  const saving = useMutation({
    mutationFn: () =>
      unwrap(
        api.PATCH("/api/runs/{run_id}/import", {
          params: { path: { run_id: run.id } },
          body: { arrangement, replaces: saved },
        }),
      ),
    onError: () => queryClient.invalidateQueries(importQuery(run)),
    onSuccess: async () => {
      draft.forget();
      await queryClient.invalidateQueries({ predicate: ({ queryKey }) => queryKey[0] !== "import-preview" });
      show({ tab: undefined });
    },
  });
  const suggesting = useMutation({
    mutationFn: () => unwrap(api.POST("/api/imports/preview", { body: { name: "", files, again: false } })),
    onSuccess: (suggested) => arrange(suggested.arrangement),
  });
  const saveError = isConflict(saving.error) ? null : saving.error;
  const problems = under(problemsOf(preview.error), "arrangement");
  const arranging = { arrangement, problems, onChange: arrange };
  const items = itemsOf(imported).map((item) => ({ ...item, file: item.file.name }));
  return (
    <Stack>
      <div className="with-aside">
        <Placements items={items} {...arranging} />
        <Stack>
          <Groups {...arranging} />
          <Section title={changed ? "Not saved yet" : "As saved"}>
            <Stack gap="sm">
              <Text size="sm" c="dimmed">
                Saving works this run's result out again. Links that were shared keep what they show.
              </Text>
              {overtaken && (
                <Alert color="yellow" title="Someone else has rearranged this run since you began">
                  The Result tab shows their arrangement. Yours is kept here until you save or discard it.
                </Alert>
              )}
              <Failure error={saveError ?? suggesting.error ?? (problems.length ? null : preview.error)} />
              <OnceButton
                disabled={!changed || !preview.current}
                loading={saving.isPending}
                onClick={() => saving.mutate()}
              >
                {overtaken ? "Save, and replace theirs" : "Save the arrangement"}
              </OnceButton>
              <Group gap="xs" grow>
                <Button size="xs" variant="default" loading={suggesting.isPending} onClick={() => suggesting.mutate()}>
                  Use the suggestion
                </Button>
                <Button size="xs" variant="default" disabled={!changed} onClick={() => arrange(saved)}>
                  Discard changes
                </Button>
              </Group>
            </Stack>
          </Section>
        </Stack>
      </div>
      <Preview result={preview.data?.result as Result | undefined} />
    </Stack>
  );
}
