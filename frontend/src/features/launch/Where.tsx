import { Button, NativeSelect, SimpleGrid, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { labelsOf } from "../../api/queries";
import { useRole } from "../../api/roles";
import type { Allowed, Host, HostChoice, LayerDraft } from "../../api/types";
import { draftTitle, type Kinds, kindOf } from "../../components/layerNodes";
import { MoreSettings } from "../../components/MoreSettings";
import { Failure, Section } from "../../components/Page";
import { size } from "../../lib/format";
import { isPrompt, messageAt, type Problem } from "../../lib/problems";
import { allLayers, type RunDraft, type Update } from "./draft";
import type { GroupDraft } from "./group";
import { lookedAgain } from "./hosts";

type Props = {
  draft: RunDraft;
  update: Update;
  problems: Problem[];
  hosts: HostChoice[];
  inUse: Host[];
  kinds: Kinds;
  group: GroupDraft;
  setGroup: (group: GroupDraft) => void;
  groupProblems: Problem[];
};

// No host's name has a space.
const GROUP = "group ";
const RULE_FIELDS = [
  ["model", "Disks whose model contains", "Any model"],
  ["most_at_once", "Hosts at once", ""],
  ["least_bytes", "Disks of at least", "Any size"],
  ["most_bytes", "Disks of at most", "Any size"],
] as const;

const PROMPTS: Record<Allowed["binds"], [what: string, whenEmpty: string]> = {
  disk: ["device", "Choose a device"],
  lv: ["volume", "Choose a volume"],
  read_only_device: ["device", "Choose a device"],
  iscsi_lun: ["device", "Choose a LUN"],
  nvme_namespace: ["device", "Choose a namespace"],
  group: ["group", "Choose a group"],
  directory: ["directory", "The first one allowed"],
  address: ["address", "One that suits the initiator"],
  host: ["host", "The same as its target"],
};

// These go by a name that every host of a group can have. The rule picks devices, and each host its own address.
const SAME_ON_EVERY_HOST: unknown[] = ["directory", "group"];

const LONGEST_NAME = 27;
const MOST_ADDRESSES_IN_VIEW = 2;

function describeAllowed(allowed: Allowed): string {
  const facts = [
    allowed.size_bytes !== null && size(allowed.size_bytes),
    allowed.description,
    allowed.problems.length > 0 && "refused",
  ];
  const name = allowed.value.replace(/^\/dev\/disk\/by-id\//, "");
  // A list clips the end, and that is where disks of one model differ.
  const shown = name.length > LONGEST_NAME ? `${name.slice(0, 8)}…${name.slice(9 - LONGEST_NAME)}` : name;
  return `${shown} (${facts.filter(Boolean).join(", ")})`;
}

export function Where({ draft, update, problems, hosts, inUse, kinds, group, setGroup, groupProblems }: Props) {
  const layers = allLayers(draft);
  const hostChoices = hosts.map(({ name, state, emulated }) => ({
    value: name,
    label: `${name} (${state}${emulated ? ", emulated" : ""})`,
  }));
  const bindsOf = (layer: LayerDraft) =>
    layer.kind === "file" && layer.on.length > 0 ? null : kindOf(layer, kinds).binds;
  const hostOf = (layer: LayerDraft | undefined, depth = 0): string | null => {
    if (!layer || depth > layers.length) return draft.host;
    return (
      (bindsOf(layer) === "host" && draft.bindings[layer.id]) ||
      hostOf(
        layers.find((each) => each.id === layer.on[0]),
        depth + 1,
      )
    );
  };
  const allowedFor = (layer: LayerDraft, among = inUse) =>
    among
      .filter((host) => (group.label ? host.labels.includes(group.label) : host.name === hostOf(layer)))
      .flatMap((host) => host.inventory?.allowed.filter((each) => each.binds === bindsOf(layer)) ?? []);
  const choicesFor = (layer: LayerDraft) =>
    group.label
      ? [...new Set(allowedFor(layer).map(({ value }) => value))].map((value) => ({ value, label: value }))
      : allowedFor(layer).map((each) => ({ value: each.value, label: describeAllowed(each) }));
  const portable = layers.filter((layer) => SAME_ON_EVERY_HOST.includes(bindsOf(layer)));
  const portableBindings = Object.fromEntries(
    Object.entries(draft.bindings).filter(([layerId]) => portable.some(({ id }) => id === layerId)),
  );

  const emptyDisks = layers.filter(
    (layer) => bindsOf(layer) === "disk" && !draft.bindings[layer.id] && layer.id !== draft.contention?.apart,
  );
  const takeInOrder = (fresh: Host[]) => {
    const bindings = { ...draft.bindings };
    for (const layer of emptyDisks) {
      const free = allowedFor(layer, fresh).find(
        (each) => each.problems.length === 0 && !Object.values(bindings).includes(each.value),
      );
      if (free) bindings[layer.id] = free.value;
    }
    update({ bindings });
  };
  // A device may have been put to use since its host last reported.
  const operator = useRole("operator");
  const taking = useMutation({
    mutationFn: () => {
      const withDisks = hosts.filter(({ name }) => emptyDisks.some((layer) => hostOf(layer) === name));
      return Promise.all(withDisks.map((host) => lookedAgain(host, operator)));
    },
    onSuccess: takeInOrder,
  });

  const targets = layers.filter((layer) => bindsOf(layer) === "address");
  // Their addresses seldom need choosing.
  const tucked = !group.label && targets.length > MOST_ADDRESSES_IN_VIEW ? targets : [];
  const select = (layer: LayerDraft) => {
    const binds = bindsOf(layer);
    const value = draft.bindings[layer.id] ?? "";
    if (!binds || (binds === "host" && hosts.length < 2 && !value)) return null;
    const [what, whenEmpty] = PROMPTS[binds];
    const prompt =
      layer.id === draft.contention?.apart
        ? "None: the neighbour is not moved"
        : layer.must_be_chosen
          ? `Choose a ${what}`
          : whenEmpty;
    const choices = binds === "host" ? hostChoices : choicesFor(layer);
    const problem = messageAt(problems, "bindings", layer.id);
    const stale = value && !choices.some((choice) => choice.value === value) ? [{ value, label: value }] : [];
    return (
      <NativeSelect
        key={layer.id}
        label={`${draftTitle(layer, layers, kinds)}: ${what}`}
        data={[{ value: "", label: prompt }, ...choices, ...stale]}
        value={value}
        error={isPrompt(problem) ? undefined : problem}
        onChange={({ target }) => update({ bindings: { ...draft.bindings, [layer.id]: target.value } })}
      />
    );
  };

  return (
    <Section
      title="Where"
      actions={
        !group.label &&
        emptyDisks.length > 1 && (
          <Button size="xs" variant="default" loading={taking.isPending} onClick={() => taking.mutate()}>
            Take free devices in order
          </Button>
        )
      }
    >
      <SimpleGrid cols={{ base: 1, sm: 2 }} spacing="sm">
        <TextInput
          label="Run name"
          placeholder={draft.topology.name}
          value={draft.name}
          error={messageAt(problems, "name")}
          onChange={({ target }) => update({ name: target.value })}
        />
        <NativeSelect
          label="Host"
          data={[
            ...(hosts.some((host) => host.name === draft.host)
              ? []
              : [{ value: draft.host ?? "", label: draft.host ?? "Choose a host" }]),
            ...labelsOf(hosts).map((label) => ({ value: GROUP + label, label: `Every host labelled ${label}` })),
            ...hostChoices,
          ]}
          value={group.label ? GROUP + group.label : (draft.host ?? "")}
          error={group.label ? messageAt(groupProblems, "label") : messageAt(problems, "host")}
          onChange={({ target: { value } }) => {
            const isGroup = value.startsWith(GROUP);
            setGroup({ ...group, label: isGroup ? value.slice(GROUP.length) : "" });
            update({ host: isGroup ? draft.host : value, bindings: portableBindings });
          }}
        />
        {(group.label ? portable : layers.filter((layer) => !tucked.includes(layer))).map(select)}
        {group.label &&
          RULE_FIELDS.map(([key, label, placeholder]) => (
            <TextInput
              key={key}
              {...{ label, placeholder }}
              value={group[key]}
              error={messageAt(groupProblems, key) ?? messageAt(groupProblems, "rule", key)}
              onChange={({ target }) => setGroup({ ...group, [key]: target.value })}
            />
          ))}
      </SimpleGrid>
      <Failure error={taking.error} />
      {tucked.length > 0 && (
        <MoreSettings hasProblem={tucked.some(({ id }) => messageAt(problems, "bindings", id))}>
          <SimpleGrid cols={{ base: 1, sm: 2 }} spacing="sm">
            {tucked.map(select)}
          </SimpleGrid>
        </MoreSettings>
      )}
    </Section>
  );
}
