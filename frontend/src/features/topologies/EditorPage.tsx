import { ActionIcon, Button, Card, Group, SimpleGrid, Stack, Text, TextInput, UnstyledButton } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { IconArrowBackUp, IconArrowForwardUp } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useNavigate, useParams, useSearch } from "@tanstack/react-router";
import { useState } from "react";
import { api, queryClient, unwrap } from "../../api/client";
import { layerKindsQuery, topologiesQuery, useTopologyCheck } from "../../api/queries";
import type { LayerKind, Schemas, TopologyDraft } from "../../api/types";
import { useSavedDraft } from "../../api/useSavedDraft";
import { ConflictAlert } from "../../components/ConflictAlert";
import { ForOperators } from "../../components/ForOperators";
import { byKind, draftNodes, type Kinds } from "../../components/layerNodes";
import { OnceButton } from "../../components/OnceButton";
import { Empty, Failure, Loaded, Page, Section } from "../../components/Page";
import { StackDiagram } from "../../components/StackDiagram";
import { ExportButton, ImportButton, TextButton } from "../../components/Yaml";
import { messageAt, under } from "../../lib/problems";
import { addSource, type Edit, sourceKinds } from "./edits";
import { Inspector } from "./Inspector";
import { KindMenu } from "./KindMenu";

const BLANK: TopologyDraft = { name: "My stack", description: "", layers: [] };

export function EditorPage() {
  const { topologyId } = useParams({ from: "/topologies/$topologyId" });
  const { copy } = useSearch({ from: "/topologies/$topologyId" });
  const [topologies, kinds] = [useQuery(topologiesQuery), useQuery(layerKindsQuery)];
  const open = (list: Schemas["TopologyView"][], kindList: LayerKind[]) => {
    const id = topologyId === "new" ? undefined : Number(topologyId);
    const original = list.find((each) => each.id === copy)?.topology;
    return (
      <Editor
        key={`${topologyId} ${copy}`}
        id={id}
        copy={copy}
        listed={list.find((each) => each.id === id)}
        blank={original ? { ...original, name: `${original.name} (copy)` } : BLANK}
        kinds={byKind(kindList)}
      />
    );
  };
  return (
    <Loaded query={topologies}>{(list) => <Loaded query={kinds}>{(kindList) => open(list, kindList)}</Loaded>}</Loaded>
  );
}

type Props = { id?: number; copy?: number; listed?: Schemas["TopologyView"]; blank: TopologyDraft; kinds: Kinds };

const asSaved = ({ id, version, topology }: Schemas["TopologyView"]) => ({
  id,
  version,
  value: topology as TopologyDraft,
});

function Editor({ id, copy, listed, blank, kinds }: Props) {
  const navigate = useNavigate();
  const { draft, base, saving, error, conflict, keepMine, takeTheirs } = useSavedDraft({
    keyOf: (own) => `topology ${own ?? `new ${copy}`}`,
    id,
    listed: listed && asSaved(listed),
    blank,
    write: (body: Schemas["Topology-Input"], over) =>
      unwrap(
        over
          ? api.PUT("/api/topologies/{topology_id}", {
              params: { path: { topology_id: over.id }, query: { version: over.version } },
              body,
            })
          : api.POST("/api/topologies", { body }),
      ).then(asSaved),
    refreshList: () => queryClient.invalidateQueries(topologiesQuery),
    open: (made) => navigate({ to: "/topologies/$topologyId", params: { topologyId: String(made) }, replace: true }),
  });
  const { name, description, layers } = draft.value;
  const [selectedId, select] = useState<string>();
  const check = useTopologyCheck(draft.value);
  const problems = check.data?.problems ?? [];
  const valid = check.current && problems.length === 0 ? check.data?.topology : null;
  const selected = layers.find((each) => each.id === selectedId) ?? layers.at(-1);
  useHotkeys([
    ["mod+Z", () => draft.undo?.()],
    ["mod+shift+Z", () => draft.redo?.()],
  ]);

  const edit = (change: Edit, field?: string) => {
    draft.set({ ...draft.value, layers: change.layers }, field);
    select(change.selected);
  };
  const unsaved = draft.changed || !base;
  const toLaunch = (topology?: number) => navigate({ to: "/launch", search: { topology } });
  const launch = () =>
    unsaved && valid
      ? saving.mutate({ body: valid, leaving: true }, { onSuccess: ({ saved }) => toLaunch(saved.id) })
      : toLaunch(id);
  const addPicked = ([kind]: LayerKind[]) => kind && edit(addSource(layers, kind));

  if (id !== undefined && !base) return <Empty title="There is no such topology">It may have been deleted.</Empty>;
  return (
    <Page
      title={base?.value.name ?? "New topology"}
      actions={
        <>
          <ImportButton
            what="topology"
            pick={(parsed) => parsed.topology ?? parsed.run?.topology}
            onImport={draft.set}
          />
          <ExportButton name={name} body={valid && { topology: valid }} />
          <TextButton
            label="Show as shell script"
            fileName="stack"
            extension="sh"
            fetchText={valid ? () => unwrap(api.POST("/api/topologies/script", { body: valid })) : undefined}
          />
          {draft.changed && (
            <Button variant="subtle" onClick={() => draft.set(base?.value ?? blank)}>
              Discard changes
            </Button>
          )}
          <ForOperators>
            <OnceButton
              variant="default"
              disabled={!valid || !unsaved || Boolean(conflict) || saving.isPending}
              onClick={() => valid && saving.mutate({ body: valid })}
            >
              {unsaved || conflict ? "Save" : "Saved"}
            </OnceButton>
            <OnceButton disabled={!valid || Boolean(conflict)} loading={saving.isPending} onClick={launch}>
              {unsaved ? "Save and launch" : "Launch"}
            </OnceButton>
          </ForOperators>
        </>
      }
    >
      <ConflictAlert
        {...{ conflict, takeTheirs }}
        name={base?.value.name}
        busy={saving.isPending}
        keepMine={valid ? () => keepMine(valid) : undefined}
      />
      <Failure error={error ?? check.error} />
      <div className="with-aside">
        <Card>
          <Stack>
            <Group align="flex-start" gap="sm">
              <TextInput
                label="Name"
                flex="1 1 12rem"
                value={name}
                error={messageAt(problems, "name")}
                onChange={({ target }) => draft.set({ ...draft.value, name: target.value }, "name")}
              />
              <TextInput
                label="Description"
                flex="2 1 16rem"
                value={description}
                error={messageAt(problems, "description")}
                onChange={({ target }) => draft.set({ ...draft.value, description: target.value }, "description")}
              />
            </Group>
            <Group gap={6}>
              <KindMenu label="Add a source" runs={sourceKinds(kinds).map((kind) => [kind])} onPick={addPicked} />
              <ActionIcon
                variant="default"
                ml="auto"
                aria-label="Undo"
                title="Undo"
                disabled={!draft.undo}
                onClick={draft.undo}
              >
                <IconArrowBackUp size={16} />
              </ActionIcon>
              <ActionIcon variant="default" aria-label="Redo" title="Redo" disabled={!draft.redo} onClick={draft.redo}>
                <IconArrowForwardUp size={16} />
              </ActionIcon>
            </Group>
            {layers.length > 0 ? (
              <StackDiagram
                nodes={draftNodes(layers, kinds, check.data?.layers ?? [], under(problems, "layers"))}
                selected={selected?.id}
                onSelect={select}
              />
            ) : (
              <FirstLayer kinds={sourceKinds(kinds)} onPick={addPicked} />
            )}
          </Stack>
        </Card>
        {selected ? (
          <Inspector layer={selected} layers={layers} kinds={kinds} check={check.data} onEdit={edit} />
        ) : (
          <Section title="Draw from the bottom up">
            <Text size="sm" c="dimmed">
              Pick a source. Then select a layer to change it, or to add another on top. Only what fits is offered, and
              sizes can be left to the launch.
            </Text>
          </Section>
        )}
      </div>
    </Page>
  );
}

function FirstLayer({ kinds, onPick }: { kinds: LayerKind[]; onPick: (run: LayerKind[]) => void }) {
  return (
    <SimpleGrid cols={{ base: 1, xs: 2, lg: 3 }} spacing="xs">
      {kinds.map((kind) => (
        <UnstyledButton key={kind.kind} className="choice" onClick={() => onPick([kind])}>
          <Text size="sm" fw={600} c="bright">
            {kind.title}
          </Text>
          <Text size="xs" c="dimmed">
            {kind.summary}
          </Text>
        </UnstyledButton>
      ))}
    </SimpleGrid>
  );
}
