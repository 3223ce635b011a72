import { Button, Card, SegmentedControl, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { Fragment, useState } from "react";
import { api, queryClient, unwrap } from "../../api/client";
import { useWorkloadCheck, workloadsQuery } from "../../api/queries";
import type { Schemas, WorkloadDraft } from "../../api/types";
import { useSavedDraft } from "../../api/useSavedDraft";
import { Code } from "../../components/Code";
import { ConfirmButton } from "../../components/Confirm";
import { ConflictAlert } from "../../components/ConflictAlert";
import { ForOperators } from "../../components/ForOperators";
import { ButtonLink } from "../../components/Links";
import { OnceButton } from "../../components/OnceButton";
import { Empty, Failure, Loaded, Page, Section, Warnings } from "../../components/Page";
import { SchemaForm } from "../../components/SchemaForm";
import { ExportButton, ImportButton } from "../../components/Yaml";

type Library = Schemas["WorkloadLibrary"];

export function WorkloadsPage() {
  const search = useSearch({ from: "/workloads" });
  return (
    <Loaded query={useQuery(workloadsQuery)}>
      {(library) => {
        const preset = library.presets.find((each) => each.key === search.preset) ?? library.presets[0];
        return (
          <Editor
            key={search.saved ?? preset?.key}
            library={library}
            blank={preset?.workload ?? { name: "" }}
            savedId={search.saved}
            presetKey={search.saved === undefined ? preset?.key : undefined}
          />
        );
      }}
    </Loaded>
  );
}

type Props = { library: Library; blank: WorkloadDraft; savedId?: number; presetKey?: string };

const asSaved = ({ id, version, workload }: Schemas["WorkloadView"]) => ({
  id,
  version,
  value: workload as WorkloadDraft,
});

function Editor({ library, blank, savedId, presetKey }: Props) {
  const navigate = useNavigate();
  const listed = library.saved.find((each) => each.id === savedId);
  const path = { workload_id: savedId ?? 0 };
  const refreshList = () => queryClient.invalidateQueries(workloadsQuery);
  const { draft, base, saving, error, conflict, keepMine, takeTheirs } = useSavedDraft({
    keyOf: (id) => `workload ${id ?? presetKey}`,
    id: savedId,
    listed: listed && asSaved(listed),
    blank,
    write: (body: Schemas["Workload-Input"], over) =>
      unwrap(
        over
          ? api.PUT("/api/workloads/{workload_id}", { params: { path, query: { version: over.version } }, body })
          : api.POST("/api/workloads", { body }),
      ).then(asSaved),
    refreshList,
    open: (saved) => navigate({ to: "/workloads", search: { saved } }),
  });
  const start = base?.value ?? blank;
  const check = useWorkloadCheck(draft.value);
  const [place, setPlace] = useState("device");
  const workload = check.current ? check.data?.workload : null;
  const remove = async () => {
    await unwrap(api.DELETE("/api/workloads/{workload_id}", { params: { path } }));
    draft.forget();
    await navigate({ to: "/workloads", search: {} });
    await refreshList();
  };
  if (savedId !== undefined && !base) {
    return (
      <Empty title="There is no such workload" actions={<ButtonLink to="/workloads">See all workloads</ButtonLink>}>
        It may have been deleted.
      </Empty>
    );
  }
  const source = library.presets.find(({ key }) => key === presetKey)?.source;
  const jobFile = place === "device" ? check.data?.job_file_on_device : check.data?.job_file_on_filesystem;
  return (
    <Page
      title="Workloads"
      lead={source ?? "A workload is one fio job. The same one runs at every layer."}
      actions={
        <>
          <ImportButton what="workload" pick={(parsed) => parsed.workload} onImport={draft.set} />
          <ExportButton name={draft.value.name} body={workload && { workload }} />
          <ForOperators>
            {listed && (
              <ConfirmButton
                label="Delete"
                question={`Delete “${start.name}”?`}
                consequence="Past runs keep their own copy."
                action={remove}
              />
            )}
            <OnceButton
              variant={savedId ? "default" : "filled"}
              disabled={!workload || saving.isPending}
              onClick={() => workload && saving.mutate({ body: workload, asNew: true })}
            >
              Save as new
            </OnceButton>
            {savedId && (
              <OnceButton
                disabled={!workload || !draft.changed || Boolean(conflict) || saving.isPending}
                onClick={() => workload && saving.mutate({ body: workload })}
              >
                {draft.changed || conflict ? "Save" : "Saved"}
              </OnceButton>
            )}
          </ForOperators>
        </>
      }
    >
      <ConflictAlert
        {...{ conflict, takeTheirs }}
        name={start.name}
        busy={saving.isPending}
        keepMine={workload ? () => keepMine(workload) : undefined}
      />
      <Failure error={error ?? check.error} />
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
