import { Button, Group, Stack, Text } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { api, problemsOf, queryClient, unwrap } from "../../api/client";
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
import { useDraft } from "../../lib/useDraft";
import { importQuery, itemsOf } from "./ImportTabs";

export function ArrangementTab({ run }: { run: Run }) {
  return (
    <Loaded query={useQuery(importQuery(run))}>{(imported) => <Rearrange run={run} imported={imported} />}</Loaded>
  );
}

function Rearrange({ run, imported }: { run: Run; imported: Schemas["ImportView"] }) {
  const [, show] = useView();
  const draft = useDraft<Arrangement>(`arrangement-${run.id}`, imported.arrangement);
  const arrangement = draft.value;
  const files = imported.files.map(({ name, digest }) => ({ name, digest }));
  const preview = useCheck("import-preview", { files, arrangement }, (asked) =>
    unwrap(api.POST("/api/imports/preview", { body: asked as Schemas["ImportRequest"] })),
  );
  const saving = useMutation({
    mutationFn: () =>
      unwrap(api.PATCH("/api/runs/{run_id}/import", { params: { path: { run_id: run.id } }, body: { arrangement } })),
    onSuccess: async () => {
      draft.forget();
      await queryClient.invalidateQueries({ predicate: ({ queryKey }) => queryKey[0] !== "import-preview" });
      show({ tab: undefined });
    },
  });
  const suggesting = useMutation({
    mutationFn: () => unwrap(api.POST("/api/imports/preview", { body: { name: "", files, again: false } })),
    onSuccess: (suggested) => draft.set(suggested.arrangement),
  });
  const problems = under(problemsOf(preview.error), "arrangement");
  const arranging = { arrangement, problems, onChange: draft.set };
  const items = itemsOf(imported).map((item) => ({ ...item, file: item.file.name }));
  return (
    <Stack>
      <div className="with-aside">
        <Placements items={items} {...arranging} />
        <Stack>
          <Groups {...arranging} />
          <Section title={draft.changed ? "Not saved yet" : "As saved"}>
            <Stack gap="sm">
              <Text size="sm" c="dimmed">
                Saving works this run's result out again. Links that were shared keep what they show.
              </Text>
              <Failure error={saving.error ?? suggesting.error ?? (problems.length ? null : preview.error)} />
              <OnceButton
                disabled={!draft.changed || !preview.current}
                loading={saving.isPending}
                onClick={() => saving.mutate()}
              >
                Save the arrangement
              </OnceButton>
              <Group gap="xs" grow>
                <Button size="xs" variant="default" loading={suggesting.isPending} onClick={() => suggesting.mutate()}>
                  Use the suggestion
                </Button>
                <Button
                  size="xs"
                  variant="default"
                  disabled={!draft.changed}
                  onClick={() => draft.set(imported.arrangement)}
                >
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
