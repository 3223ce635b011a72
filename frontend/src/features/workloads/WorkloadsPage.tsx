import { Button, Card, SegmentedControl, Stack, Text } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { Fragment, useState } from "react";
import { api, queryClient, unwrap } from "../../api/client";
import { useWorkloadCheck, workloadsQuery } from "../../api/queries";
import type { Schemas, WorkloadDraft } from "../../api/types";
import { Code } from "../../components/Code";
import { ConfirmButton } from "../../components/Confirm";
import { Failure, Loaded, Page, Section, Warnings } from "../../components/Page";
import { SchemaForm } from "../../components/SchemaForm";
import { ExportButton, ImportButton } from "../../components/Yaml";
import { useDraft } from "../../lib/useDraft";

type Library = Schemas["WorkloadLibrary"];

export function WorkloadsPage() {
  const search = useSearch({ from: "/workloads" });
  return (
    <Loaded query={useQuery(workloadsQuery)}>
      {(library) => {
        const saved = library.saved.find((each) => each.id === search.saved);
        const preset = library.presets.find((each) => each.key === search.preset) ?? library.presets[0];
        const key = `workload ${saved?.id ?? preset?.key}`;
        const start = saved?.workload ?? preset?.workload ?? { name: "" };
        return (
          <Editor
            key={key}
            draftKey={key}
            library={library}
            start={start}
            savedId={saved?.id}
            presetKey={saved ? undefined : preset?.key}
          />
        );
      }}
    </Loaded>
  );
}

type Props = { library: Library; draftKey: string; start: WorkloadDraft; savedId?: number; presetKey?: string };

function Editor({ library, draftKey, start, savedId, presetKey }: Props) {
  const navigate = useNavigate();
  const draft = useDraft(draftKey, start);
  const check = useWorkloadCheck(draft.value);
  const [place, setPlace] = useState("device");
  const workload = check.current ? check.data?.workload : null;
  const params = { path: { workload_id: savedId ?? 0 } };
  const saving = useMutation({
    mutationFn: ({ body, asNew }: { body: Schemas["Workload-Input"]; asNew: boolean }) =>
      unwrap(asNew ? api.POST("/api/workloads", { body }) : api.PUT("/api/workloads/{workload_id}", { params, body })),
    onSuccess: async (saved, { asNew }) => {
      await queryClient.invalidateQueries(workloadsQuery);
      if (!asNew) return draft.set(saved.workload);
      await navigate({ to: "/workloads", search: { saved: saved.id } });
      draft.forget();
    },
  });
  const remove = async () => {
    await unwrap(api.DELETE("/api/workloads/{workload_id}", { params }));
    draft.forget();
    await queryClient.invalidateQueries(workloadsQuery);
  };
  const jobFile = place === "device" ? check.data?.job_file_on_device : check.data?.job_file_on_filesystem;
  return (
    <Page
      title="Workloads"
      lead="A workload is one fio job. The same one runs at every layer."
      actions={
        <>
          <ImportButton what="workload" pick={(parsed) => parsed.workload} onImport={draft.set} />
          <ExportButton name={draft.value.name} body={workload && { workload }} />
          {savedId && (
            <ConfirmButton
              label="Delete"
              question={`Delete “${start.name}”?`}
              consequence="Past runs keep their own copy."
              action={remove}
            />
          )}
          <Button
            variant={savedId ? "default" : "filled"}
            disabled={!workload}
            onClick={() => workload && saving.mutate({ body: workload, asNew: true })}
          >
            Save as new
          </Button>
          {savedId && (
            <Button
              disabled={!workload || !draft.changed}
              onClick={() => workload && saving.mutate({ body: workload, asNew: false })}
            >
              {draft.changed ? "Save" : "Saved"}
            </Button>
          )}
        </>
      }
    >
      <Failure error={saving.error ?? check.error} />
      <div className="workloads">
        <LibraryList library={library} savedId={savedId} presetKey={presetKey} />
        <Section
          title="Options"
          actions={
            draft.changed && (
              <Button size="compact-sm" variant="subtle" onClick={() => draft.set(start)}>
                Discard changes
              </Button>
            )
          }
        >
          <Stack gap="sm">
            <SchemaForm
              schema={library.settings_schema}
              value={draft.value}
              problems={check.data?.problems ?? []}
              understood={workload}
              onChange={(key, value) => draft.set({ ...draft.value, [key]: value }, key)}
            />
            <Warnings warnings={check.data?.warnings ?? []} />
          </Stack>
        </Section>
        <Section title="Job file" lead="Each trial has its own paths and seeds.">
          <SegmentedControl
            size="xs"
            mb="xs"
            value={place}
            onChange={setPlace}
            data={[
              { value: "device", label: "On a raw device" },
              { value: "filesystem", label: "On a filesystem" },
            ]}
          />
          {jobFile ? (
            <Code label="fio job file" text={jobFile} height={640} />
          ) : (
            <Text size="sm" c="dimmed">
              It shows here once the options are valid.
            </Text>
          )}
        </Section>
      </div>
    </Page>
  );
}

function LibraryList({ library, savedId, presetKey }: Pick<Props, "library" | "savedId" | "presetKey">) {
  const entries = [
    ...library.saved.map(({ id, workload }) => ({
      group: "Saved",
      workload,
      search: { saved: id },
      current: id === savedId,
    })),
    ...library.presets.map(({ key, group, workload }) => ({
      group,
      workload,
      search: { preset: key },
      current: key === presetKey,
    })),
  ];
  return (
    <Card padding="xs">
      <Stack gap={0}>
        {entries.map(({ group, workload, search, current }, index) => (
          <Fragment key={JSON.stringify(search)}>
            {group !== entries[index - 1]?.group && (
              <Text size="xs" fw={700} px={12} pt={index ? "sm" : 4} pb={2} c="bright">
                {group}
              </Text>
            )}
            <Link
              to="/workloads"
              search={search}
              className="top-link wraps"
              data-current={current}
              style={{ fontWeight: 450 }}
            >
              {workload.name}
            </Link>
          </Fragment>
        ))}
      </Stack>
    </Card>
  );
}
