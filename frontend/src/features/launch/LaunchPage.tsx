import { Alert, Group, Modal, Stack } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useSearch } from "@tanstack/react-router";
import { type CSSProperties, useState } from "react";
import { api, unwrap } from "../../api/client";
import { hostsQuery, layerKindsQuery, topologiesQuery, useCheck, useTopologyCheck } from "../../api/queries";
import { useRole } from "../../api/roles";
import type { Fields, HostChoice } from "../../api/types";
import { LayerSettings } from "../../components/LayerSettings";
import { ButtonLink } from "../../components/Links";
import { byKind, draftNodes, draftTitle, type Kinds } from "../../components/layerNodes";
import { Empty, Failure, Loaded, Page, Section } from "../../components/Page";
import { StackDiagram } from "../../components/StackDiagram";
import { TemplateCards } from "../../components/TemplateCards";
import { ExportButton, ImportButton } from "../../components/Yaml";
import { keepDraft, keptDraft } from "../../lib/keptDrafts";
import { under } from "../../lib/problems";
import { useDraft } from "../../lib/useDraft";
import { Commands } from "./Commands";
import { Confirmation } from "./Confirmation";
import { ContentionChoice } from "./ContentionChoice";
import { type RunDraft, scaleOf, type Update, withLiveBindings } from "./draft";
import { groupDraftOf, useGroupPreview } from "./group";
import { useHostsInUse } from "./hosts";
import { Method } from "./Method";
import { ObjectiveChoice } from "./ObjectiveChoice";
import { SweepChoice } from "./SweepChoice";
import { SyncChoice } from "./SyncChoice";
import { type Start, startFrom } from "./start";
import { TemplateParameters } from "./TemplateParameters";
import { TuningChoice } from "./TuningChoice";
import { Where } from "./Where";
import { WorkloadChoice } from "./WorkloadChoice";

export function LaunchPage() {
  const source = useSearch({ from: "/launch" });
  const chosen = Boolean(source.template || source.topology || source.run || source.tune || source.schedule);
  const start = useQuery({
    queryKey: ["launch", source],
    queryFn: () => startFrom(source),
    enabled: chosen,
    gcTime: 0,
    staleTime: Number.POSITIVE_INFINITY,
  });
  const [hosts, kinds] = [useQuery(hostsQuery), useQuery(layerKindsQuery)];
  const admin = useRole("admin");
  if (hosts.data?.length === 0) {
    return (
      <Empty title="There is no host to run on" actions={admin && <ButtonLink to="/hosts">Add a host</ButtonLink>}>
        A run needs a machine with a worker{!admin && ", which an admin can add"}.
      </Empty>
    );
  }
  if (!chosen) return <Chooser />;
  const form = (loaded: Start) => {
    // A draft of an older version of the topology must not come back.
    const key = `launch ${JSON.stringify([source, loaded.definition.topology])}`;
    return (
      <Loaded query={kinds}>
        {(list) => (
          <Form
            key={key}
            draftKey={key}
            template={source.template}
            start={loaded}
            hosts={hosts.data ?? []}
            kinds={byKind(list)}
          />
        )}
      </Loaded>
    );
  };
  return <Loaded query={start}>{form}</Loaded>;
}

function Chooser() {
  const topologies = useQuery(topologiesQuery).data ?? [];
  return (
    <Page title="New run" lead="Start from a template, or from a topology of your own.">
      <TemplateCards />
      {topologies.length > 0 && (
        <Section title="Saved topologies">
          <Group gap="xs">
            {topologies.map(({ id, topology }) => (
              <ButtonLink key={id} to="/launch" search={{ topology: id }} variant="default" maw="100%">
                {topology.name}
              </ButtonLink>
            ))}
          </Group>
        </Section>
      )}
    </Page>
  );
}

function titleOf({ schedule, definition: { name } }: Start, draft: RunDraft): string {
  if (schedule) return `Change the schedule ${schedule.name}`;
  return draft.tuning && name ? name : `Launch: ${name || draft.topology.name}`;
}

type FormProps = { draftKey: string; template?: string; start: Start; hosts: HostChoice[]; kinds: Kinds };

function Form({ draftKey, template, start, hosts, kinds }: FormProps) {
  const { value: typed, set, forget } = useDraft(draftKey, start.definition);
  // A run that names no host is for the only one, and the form must show that.
  const [only, second] = hosts.filter(({ inventory_at }) => inventory_at);
  const draft = { ...typed, host: typed.host ?? (only && !second ? only.name : null) };
  const update: Update = (changes) => set(withLiveBindings({ ...draft, ...changes }));
  const [scale, setScale] = useState<Fields | null>(() => {
    if (!template) return {};
    return keptDraft<{ isPending?: boolean }>(`${draftKey} parameters`)?.isPending ? null : scaleOf(draft.workloads);
  });
  const {
    value: group,
    set: setGroup,
    forget: forgetGroup,
  } = useDraft(`${draftKey} group`, groupDraftOf(start.schedule?.work.group));
  const inUse = useHostsInUse(hosts, draft, group.label);
  const inventoryDates = inUse.map((host) => host.inventory_at);
  const onGroup = useGroupPreview(draft, group);
  // A group's plan is shown as its first host would run it.
  const first = onGroup?.preview?.members.find(({ reason }) => !reason);
  const previewed = first ? { ...draft, host: first.host, bindings: first.bindings } : draft;
  const preview = useCheck(
    "preview",
    previewed,
    (body) => unwrap(api.POST("/api/runs/preview", { body })),
    inventoryDates,
  );
  const unbound = useTopologyCheck(draft.topology).data?.layers ?? [];
  const { problems = [], plan, definition } = preview.data ?? {};
  const [editedId, edit] = useState<string>();
  const { layers } = draft.topology;
  const edited = layers.find((each) => each.id === editedId);
  const outlines = plan?.layers ?? unbound;
  const layerProblems = under(problems, "topology", "layers");
  const shared = { draft, update, problems };
  return (
    <Page
      title={titleOf(start, draft)}
      actions={
        <>
          <ImportButton what="run" pick={(parsed) => parsed.run} onImport={set} />
          <ExportButton
            name={draft.name || draft.topology.name}
            body={preview.current && definition ? { run: definition } : null}
          />
        </>
      }
    >
      {start.note && <Alert color="yellow">{start.note}</Alert>}
      <Failure error={preview.error} />
      <div className="with-aside" style={{ "--aside": "30rem" } as CSSProperties}>
        <Stack>
          <Where
            {...shared}
            {...{ hosts, inUse, kinds, group, setGroup }}
            groupProblems={under(onGroup?.problems ?? [], "group")}
          />
          {template && start.parameters && (
            <TemplateParameters
              {...{ draftKey, draft, update }}
              name={template}
              defaults={start.parameters}
              original={start.definition}
              onScale={setScale}
            />
          )}
          {draft.tuning ? (
            <TuningChoice {...shared} tuning={draft.tuning} knobs={preview.data?.knobs} />
          ) : (
            !draft.layouts && <SyncChoice {...shared} kinds={kinds} understood={definition?.sync} />
          )}
          <WorkloadChoice {...shared} scale={scale} understood={definition?.workloads} />
          {!draft.layouts && <ContentionChoice {...shared} kinds={kinds} />}
          <ObjectiveChoice {...shared} />
          {(draft.sweep || !draft.tuning) && !(draft.layouts && template) && (
            <SweepChoice {...shared} kinds={kinds} plan={preview.current ? plan : undefined} understood={definition} />
          )}
          {!draft.tuning && <Method {...shared} kinds={kinds} />}
          {plan && <Commands plan={plan} />}
        </Stack>
        <Stack>
          <Confirmation
            plan={plan}
            definition={definition}
            problems={problems}
            current={preview.current && scale !== null}
            hosts={hosts}
            onGroup={onGroup}
            schedule={start.schedule}
            onDone={() => {
              forget();
              forgetGroup();
              keepDraft(`${draftKey} parameters`, undefined);
            }}
          />
          <Section title="Stack" lead="Select a layer to change it for this run.">
            <StackDiagram nodes={draftNodes(layers, kinds, outlines, layerProblems)} onSelect={edit} />
          </Section>
        </Stack>
      </div>
      <Modal
        opened={Boolean(edited)}
        onClose={() => edit(undefined)}
        title={edited && draftTitle(edited, layers, kinds)}
        size="lg"
      >
        {edited && (
          <LayerSettings
            layer={edited}
            layers={layers}
            kinds={kinds}
            problems={under(layerProblems, layers.indexOf(edited))}
            warnings={outlines.find((each) => each.id === edited.id)?.warnings}
            understood={definition?.topology.layers.find((each) => each.id === edited.id)}
            onChange={(key, value) =>
              update({
                topology: {
                  ...draft.topology,
                  layers: layers.map((each) => (each === edited ? { ...each, [key]: value } : each)),
                },
              })
            }
          />
        )}
      </Modal>
    </Page>
  );
}
