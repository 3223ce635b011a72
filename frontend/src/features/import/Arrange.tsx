import { Alert, Stack, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { useRef } from "react";
import { api, problemsOf, unwrap } from "../../api/client";
import { useCheck } from "../../api/queries";
import type { Result, Schemas } from "../../api/types";
import type { Arrangement } from "../../components/arrangement/arrangement";
import { Groups } from "../../components/arrangement/Groups";
import { type Found, Placements } from "../../components/arrangement/Placements";
import { Preview } from "../../components/arrangement/Preview";
import { TextLink } from "../../components/Links";
import { OnceButton } from "../../components/OnceButton";
import { Failure, Section } from "../../components/Page";
import { IostatTables } from "../../components/result/IostatTables";
import { messageAt, under } from "../../lib/problems";
import type { Draft } from "../../lib/useDraft";
import type { ImportDraft } from "./draft";

export function Arrange({ draft: { value, set, forget }, items }: { draft: Draft<ImportDraft>; items: Found[] }) {
  const navigate = useNavigate();
  const body = { ...value, files: value.files.map(({ name, digest }) => ({ name, digest })) };
  const preview = useCheck("import-preview", body, (asked) =>
    unwrap(api.POST("/api/imports/preview", { body: asked as Schemas["ImportRequest"] })),
  );
  // A refused draft has no preview, and the form must stay for the user to correct it.
  const last = useRef(preview.data);
  last.current = preview.data ?? last.current;
  const earlier = last.current?.earlier_run;
  const importing = useMutation({
    mutationFn: () => unwrap(api.POST("/api/imports", { body: { ...body, again: Boolean(earlier) } })),
    onSuccess: ({ id }) => {
      forget();
      return navigate({ to: "/runs/$runId", params: { runId: String(id) } });
    },
  });
  const arrangement = value.arrangement ?? last.current?.arrangement;
  if (arrangement?.placements.length !== items.length) return <Failure error={preview.error} />;
  const problems = problemsOf(preview.error);
  const arranging = {
    arrangement,
    problems: under(problems, "arrangement"),
    onChange: (changed: Arrangement) => set({ ...value, arrangement: changed }),
  };
  return (
    <>
      <div className="with-aside">
        <Placements items={items} {...arranging} />
        <Stack>
          <Groups {...arranging} />
          <Section title="Make a run of it">
            <Stack gap="sm">
              <TextInput
                label="Name"
                placeholder={value.files[0]?.name}
                value={value.name}
                error={messageAt(problems, "name")}
                onChange={({ target }) => set({ ...value, name: target.value })}
              />
              {earlier && (
                <Alert color="yellow" p="sm">
                  This text has been imported before, as{" "}
                  <TextLink to="/runs/$runId" params={{ runId: String(earlier) }} c="inherit">
                    run {earlier}
                  </TextLink>
                  .
                </Alert>
              )}
              <Failure
                error={importing.error ?? (problems.some(({ path }) => path[0] !== "files") ? null : preview.error)}
              />
              <OnceButton disabled={!preview.current} loading={importing.isPending} onClick={() => importing.mutate()}>
                {earlier ? "Import it again" : "Import"}
              </OnceButton>
            </Stack>
          </Section>
        </Stack>
      </div>
      <Preview result={preview.data?.result as Result | undefined} />
      <IostatTables items={items.filter((item) => item.stretch)} />
    </>
  );
}
