import { Button, Card, Checkbox, Group, NativeSelect, Pagination, Table, Text, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useNavigate, useSearch } from "@tanstack/react-router";
import { useState } from "react";
import { api, problemsOf, queryClient, unwrap } from "../../api/client";
import { useRole } from "../../api/roles";
import type { Host, Schemas } from "../../api/types";
import { EmulatedBadge, StateBadge, Tags } from "../../components/Badges";
import { TextLink } from "../../components/Links";
import { Empty } from "../../components/Page";
import { counted, MISSING, moment } from "../../lib/format";
import { messageAt } from "../../lib/problems";
import { IncidentBadge } from "./IncidentTable";

export const HOST_STATES: Host["state"][] = ["online", "busy", "offline", "lost", "needs clean-up", "needs upgrading"];
export const HAD_AN_INCIDENT = "had an incident";

export function HostList({ fleet }: { fleet: Schemas["HostPage"] }) {
  const search = useSearch({ from: "/hosts" });
  const navigate = useNavigate({ from: "/hosts" });
  const [text, setText] = useState(search.text ?? "");
  const [picked, pick] = useState<number[]>([]);
  const filter = (key: "text" | "label" | "state", value: string) =>
    navigate({ search: { ...search, [key]: value || undefined, page: undefined }, replace: key === "text" });
  return (
    <>
      <Group gap="xs" align="flex-start">
        <TextInput
          flex="1 1 14rem"
          aria-label="Search hosts"
          placeholder="Search names, labels and kernels"
          maxLength={200}
          value={text}
          onChange={({ target }) => {
            setText(target.value);
            void filter("text", target.value);
          }}
        />
        <NativeSelect
          aria-label="Filter by label"
          data={[
            { value: "", label: "Any label" },
            ...Object.entries(fleet.labels).map(([value, count]) => ({ value, label: `${value} (${count})` })),
          ]}
          value={search.label ?? ""}
          onChange={({ target }) => filter("label", target.value)}
        />
        <NativeSelect
          aria-label="Filter by state"
          data={[{ value: "", label: "Any state" }, ...HOST_STATES, HAD_AN_INCIDENT]}
          value={search.state ?? ""}
          onChange={({ target }) => filter("state", target.value)}
        />
      </Group>
      {picked.length > 0 && <Labelling hosts={picked} onDone={() => pick([])} />}
      {fleet.hosts.length > 0 ? (
        <HostTable fleet={fleet} picked={picked} pick={pick} />
      ) : (
        <Empty title="No host matches">Try fewer words or filters, or an earlier page.</Empty>
      )}
      <Group justify="space-between">
        <Text size="sm" c="dimmed">
          {counted(fleet.total, "host")}. A label makes hosts a group, which one run can be launched on.
        </Text>
        <Pagination
          hideWithOnePage={!search.page}
          withControls={false}
          total={Math.ceil(fleet.total / fleet.page_size)}
          value={search.page ?? 1}
          onChange={(next) => navigate({ search: { ...search, page: next > 1 ? next : undefined } })}
        />
      </Group>
    </>
  );
}

function Labelling({ hosts, onDone }: { hosts: number[]; onDone: () => void }) {
  const [label, setLabel] = useState("");
  const labelling = useMutation({
    mutationFn: (change: "add" | "remove") =>
      unwrap(api.POST("/api/fleet/labels", { body: { hosts, [change]: [label] } })),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: ["hosts"] }).then(onDone),
  });
  return (
    <Group
      component="form"
      gap="xs"
      align="flex-start"
      onSubmit={(event) => {
        event.preventDefault();
        labelling.mutate("add");
      }}
    >
      <TextInput
        w={260}
        aria-label="Label"
        placeholder="A label, such as rack=4"
        value={label}
        error={messageAt(problemsOf(labelling.error)) ?? labelling.error?.message}
        onChange={({ target }) => setLabel(target.value)}
      />
      <Button type="submit">Give it to {counted(hosts.length, "host")}</Button>
      <Button variant="default" onClick={() => labelling.mutate("remove")}>
        Take it away
      </Button>
    </Group>
  );
}

function Recent({ recent }: { recent?: Schemas["RecentIncidents"] }) {
  if (!recent) return MISSING;
  const { latest, count } = recent;
  return (
    <Group gap={6}>
      <IncidentBadge incident={latest} />
      <TextLink to="/incidents/$incidentId" params={{ incidentId: String(latest.id) }}>
        {moment(latest.began)}
      </TextLink>
      {count > 1 && `and ${count - 1} more`}
    </Group>
  );
}

type TableProps = { fleet: Schemas["HostPage"]; picked: number[]; pick: (ids: number[]) => void };

function HostTable({ fleet: { hosts, incidents }, picked, pick }: TableProps) {
  const operator = useRole("operator");
  const box = (label: string, ids: number[]) => (
    <Checkbox
      aria-label={label}
      checked={ids.every((id) => picked.includes(id))}
      onChange={({ target }) => pick([...picked.filter((id) => !ids.includes(id)), ...(target.checked ? ids : [])])}
    />
  );
  return (
    <Card p={0}>
      <Table horizontalSpacing="md" verticalSpacing="sm">
        <Table.Thead>
          <Table.Tr>
            {operator && (
              <Table.Th w={1} pr={0}>
                {box(
                  "Select this page",
                  hosts.map(({ id }) => id),
                )}
              </Table.Th>
            )}
            {["Host", "State", "Incidents this week", "Kernel", "CPU", "May use", "Layer kinds"].map((name) => (
              <Table.Th
                key={name}
                visibleFrom={["Kernel", "CPU", "May use", "Layer kinds"].includes(name) ? "sm" : undefined}
              >
                {name}
              </Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {hosts.map(({ id, name, state, labels, inventory }) => {
            const kinds = Object.values(inventory?.layer_kinds ?? {});
            const usable = inventory?.allowed.filter((each) => each.problems.length === 0).length;
            return (
              <Table.Tr key={id}>
                {operator && <Table.Td pr={0}>{box(`Select ${name}`, [id])}</Table.Td>}
                <Table.Td className="wraps" miw="7rem">
                  <TextLink to="/hosts/$hostId" params={{ hostId: String(id) }} fw={600} underline="hover">
                    {name}
                  </TextLink>
                </Table.Td>
                <Table.Td>
                  <Group gap={6}>
                    <StateBadge state={state} />
                    {inventory?.emulated && <EmulatedBadge />}
                    <Tags tags={labels} />
                  </Group>
                </Table.Td>
                <Table.Td>
                  <Recent recent={incidents[id]} />
                </Table.Td>
                <Table.Td visibleFrom="sm">{inventory?.kernel ?? MISSING}</Table.Td>
                <Table.Td visibleFrom="sm">
                  {inventory ? `${inventory.cpu_count} × ${inventory.cpu_model}` : MISSING}
                </Table.Td>
                <Table.Td visibleFrom="sm">
                  {inventory?.allowed.length ? `${usable} of ${inventory.allowed.length} listed` : "nothing yet"}
                </Table.Td>
                <Table.Td visibleFrom="sm">
                  {inventory ? `${kinds.filter((reasons) => !reasons.length).length} of ${kinds.length}` : MISSING}
                </Table.Td>
              </Table.Tr>
            );
          })}
        </Table.Tbody>
      </Table>
    </Card>
  );
}
