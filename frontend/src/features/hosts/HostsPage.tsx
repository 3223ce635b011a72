import { Alert, Card, Group, Loader, NativeSelect, Stack, Table, Text } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, unwrap } from "../../api/client";
import { hostsQuery } from "../../api/queries";
import { useRole } from "../../api/roles";
import type { Host, Schemas } from "../../api/types";
import { EmulatedBadge, StateBadge } from "../../components/Badges";
import { Code } from "../../components/Code";
import { TextLink } from "../../components/Links";
import { OnceButton } from "../../components/OnceButton";
import { Empty, Failure, Loaded, Page, Section, Warnings } from "../../components/Page";
import { MISSING } from "../../lib/format";

export function HostsPage() {
  const hosts = useQuery(hostsQuery);
  const enrolling = useMutation({ mutationFn: (_known: number[]) => unwrap(api.POST("/api/enrolments")) });
  const add = useRole("admin") && (
    <OnceButton
      loading={enrolling.isPending}
      onClick={() => enrolling.mutate(hosts.data?.map((host) => host.id) ?? [])}
    >
      Add a host
    </OnceButton>
  );
  const newcomer = hosts.data?.find((host) => enrolling.variables && !enrolling.variables.includes(host.id));
  return (
    <Page
      title="Hosts"
      lead="Machines with a worker. Each decides for itself what iostrata may touch."
      actions={hosts.data?.length ? add : null}
    >
      <Failure error={enrolling.error} />
      {enrolling.data && <Enrolment enrolment={enrolling.data} newcomer={newcomer} />}
      <Loaded query={hosts}>
        {(list) =>
          list.length ? (
            <HostTable hosts={list} />
          ) : (
            !enrolling.data && (
              <Empty title="No hosts yet" actions={add}>
                A host runs a small worker, which builds the stack and runs fio. Adding one takes a few commands.
              </Empty>
            )
          )
        }
      </Loaded>
    </Page>
  );
}

function Enrolment({ enrolment, newcomer }: { enrolment: Schemas["EnrolmentView"]; newcomer?: Host }) {
  const [system, setSystem] = useState(enrolment.systems[0]?.title);
  const commands = enrolment.systems.find(({ title }) => title === system)?.commands ?? enrolment.commands;
  const unreachable =
    "This dashboard listens only on loopback. For other machines to reach it, restart it with: iostrata up --listen";
  return (
    <Section
      title="Add a host"
      lead="Run these on the host. The worker and its Python packages come from this dashboard, so the host needs only its own system's packages. The token works once, within a day."
    >
      <Stack gap="sm">
        <Warnings warnings={enrolment.reachable ? [] : [unreachable]} />
        <NativeSelect
          label="The host's system"
          maw="24rem"
          data={enrolment.systems.map(({ title }) => title)}
          value={system}
          onChange={(event) => setSystem(event.currentTarget.value)}
        />
        <Code label="Enrolment commands" text={commands.join("\n")} />
        {newcomer?.inventory ? (
          <Alert color="teal">
            <TextLink to="/hosts/$hostId" params={{ hostId: String(newcomer.id) }}>
              {newcomer.name}
            </TextLink>{" "}
            has joined. Its page shows how to allow devices.
          </Alert>
        ) : (
          <Group gap="xs" role="status">
            <Loader size="xs" />
            <Text size="sm" c="dimmed">
              {newcomer ? `${newcomer.name} is enrolled. Waiting for its worker to start.` : "Waiting for the host."}
            </Text>
          </Group>
        )}
      </Stack>
    </Section>
  );
}

function HostTable({ hosts }: { hosts: Host[] }) {
  return (
    <Card p={0}>
      <Table horizontalSpacing="md" verticalSpacing="sm">
        <Table.Thead>
          <Table.Tr>
            {["Host", "State", "Kernel", "CPU", "May use", "Layer kinds"].map((name) => (
              <Table.Th key={name} visibleFrom={["Kernel", "CPU", "Layer kinds"].includes(name) ? "sm" : undefined}>
                {name}
              </Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {hosts.map(({ id, name, state, inventory }) => {
            const kinds = Object.values(inventory?.layer_kinds ?? {});
            const usable = inventory?.allowed.filter((each) => each.problems.length === 0).length;
            return (
              <Table.Tr key={id}>
                <Table.Td className="wraps" miw="7rem">
                  <TextLink to="/hosts/$hostId" params={{ hostId: String(id) }} fw={600} underline="hover">
                    {name}
                  </TextLink>
                </Table.Td>
                <Table.Td>
                  <Group gap={6}>
                    <StateBadge state={state} />
                    {inventory?.emulated && <EmulatedBadge />}
                  </Group>
                </Table.Td>
                <Table.Td visibleFrom="sm">{inventory?.kernel ?? MISSING}</Table.Td>
                <Table.Td visibleFrom="sm">
                  {inventory ? `${inventory.cpu_count} × ${inventory.cpu_model}` : MISSING}
                </Table.Td>
                <Table.Td>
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
