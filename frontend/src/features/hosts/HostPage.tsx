import { Alert, Badge, Button, Group, Stack, Table, Text } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useNavigate, useParams } from "@tanstack/react-router";
import { type ReactNode, useState } from "react";
import { ApiError, api, unwrap } from "../../api/client";
import { hostQuery, layerKindsQuery } from "../../api/queries";
import { useRole } from "../../api/roles";
import type { Allowed, Host, Inventory } from "../../api/types";
import { EmulatedBadge, StateBadge } from "../../components/Badges";
import { Code } from "../../components/Code";
import { ConfirmButton } from "../../components/Confirm";
import { hostFacts } from "../../components/describe";
import { HostStacks } from "../../components/diagnosis/HostStacks";
import { ButtonLink, TextLink } from "../../components/Links";
import { Empty, Facts, Loaded, Page, Section } from "../../components/Page";
import { moment, size } from "../../lib/format";
import { HostTimeline } from "./HostTimeline";
import { reviving } from "./reviving";

const USES: Record<Allowed["binds"], string> = {
  disk: "overwrite",
  lv: "overwrite",
  read_only_device: "read",
  iscsi_lun: "log in and read",
  nvme_namespace: "log in and read",
  group: "borrow space",
  directory: "make files",
  address: "listen",
  host: "",
};

const allowing = (worker: string) => `${worker} allow device                    # lists blank disks, to choose one
${worker} allow group --help              # to lend free space
${worker} allow directory /var/tmp        # for files and loop devices
${worker} allow address 127.0.0.1         # for iSCSI and NVMe targets`;

export function HostPage() {
  const { hostId } = useParams({ from: "/hosts/$hostId" });
  const host = useQuery(hostQuery(Number(hostId) || 0));
  if (host.error instanceof ApiError && host.error.status === 404) {
    return <Empty title="There is no such host">It may have been retired.</Empty>;
  }
  return <Loaded query={host}>{(found) => <Details host={found} />}</Loaded>;
}

function Details({ host }: { host: Host }) {
  const navigate = useNavigate();
  const params = { path: { host_id: host.id } };
  const refresh = useMutation({
    mutationFn: (_asOf: string | null) => unwrap(api.POST("/api/hosts/{host_id}/refresh", { params })),
  });
  const { inventory } = host;
  return (
    <Page
      title={host.name}
      badges={
        <>
          <StateBadge state={host.state} />
          {inventory?.emulated && <EmulatedBadge />}
        </>
      }
      lead={
        <>
          {host.seen_at ? `Last heard from ${moment(host.seen_at)}. ` : "Never heard from. "}
          {host.run_id && (
            <TextLink to="/runs/$runId" params={{ runId: String(host.run_id) }}>
              Reserved by run {host.run_id}.
            </TextLink>
          )}
        </>
      }
      actions={
        <>
          <Button
            variant="default"
            disabled={!useRole("operator") || host.state !== "online"}
            loading={refresh.isSuccess && host.state === "online" && refresh.variables === host.inventory_at}
            onClick={() => refresh.mutate(host.inventory_at)}
          >
            Look again
          </Button>
          <ConfirmButton
            disabled={!useRole("admin")}
            label="Retire"
            question={`Retire ${host.name}?`}
            consequence="Its token stops working and its unfinished runs end. Past results stay. To use it again, enrol it again."
            action={() => unwrap(api.DELETE("/api/hosts/{host_id}", { params })).then(() => navigate({ to: "/hosts" }))}
          />
        </>
      }
    >
      {host.leftovers.length > 0 && (
        <Alert color="red" title="It takes no runs until this is removed">
          {host.leftovers.map((line) => (
            <div key={line}>{line}</div>
          ))}
          Remove the cause, then run there: <code>{inventory?.command} cleanup</code>
        </Alert>
      )}
      {host.upgrade_command && !inventory?.is_built_in && (
        <Alert color="orange" title="It takes no runs until its worker is upgraded" styles={{ body: { minWidth: 0 } }}>
          <Stack gap="xs">
            <div>Its worker is of another release than this dashboard. Run this on {host.name}. It stays enrolled.</div>
            <Code label="Command that upgrades the worker" text={host.upgrade_command} />
          </Stack>
        </Alert>
      )}
      {inventory && (host.state === "lost" || host.state === "offline") && (
        <Silence lost={host.state === "lost"} inventory={inventory} />
      )}
      {inventory ? (
        <>
          <HostTimeline host={host} />
          <Stacks host={host} />
          <InventorySections inventory={inventory} />
        </>
      ) : (
        <Empty title="Its worker has not started yet">
          Run there: <code>sudo iostrata-worker install-service</code>
        </Empty>
      )}
    </Page>
  );
}

function Silence({ lost, inventory }: { lost: boolean; inventory: Inventory }) {
  return (
    <Alert color="yellow" title="Its worker is silent" styles={{ body: { minWidth: 0 } }}>
      <Stack gap="xs">
        <div>
          {lost
            ? "If only the network is down, the run goes on and nothing is lost. If the worker has stopped, start it: it takes the stack down, and the run can then be resumed."
            : "Runs for this host wait until it is back."}{" "}
          If the host is gone for good, retire it.
        </div>
        {inventory.is_built_in ? (
          "This worker is started by the dashboard, whose terminal says why it stopped. Start the dashboard again, without --no-worker."
        ) : (
          <Code label="Commands that restart the worker" text={reviving(inventory)} />
        )}
      </Stack>
    </Alert>
  );
}

function Stacks({ host }: { host: Host }) {
  const [selected, select] = useState<string>();
  const operator = useRole("operator");
  return (
    <Section title="Stacks">
      <HostStacks
        host={host}
        selected={selected}
        onSelect={select}
        actions={({ device }) =>
          operator && (
            <ButtonLink to="/diagnose" search={{ host: host.name, path: device }} size="xs" mr="auto">
              Diagnose this
            </ButtonLink>
          )
        }
      />
    </Section>
  );
}

function InventorySections({ inventory }: { inventory: Inventory }) {
  const tools = Object.entries(inventory.tools).map(([tool, version]) => [tool, version ?? "not installed"]);
  return (
    <div className="with-aside">
      <Stack>
        <Section title="What it allows" lead={`Listed in ${inventory.config_path}, which the dashboard cannot change.`}>
          <Stack gap="sm">
            <AllowedTable allowed={inventory.allowed} />
            <details open={inventory.allowed.length === 0 || undefined}>
              <summary>To allow {inventory.allowed.length ? "more" : "something"}, run on the host</summary>
              <Code label="Commands that allow things" text={allowing(inventory.command)} />
            </details>
          </Stack>
        </Section>
        <Capabilities reasons={inventory.layer_kinds} />
      </Stack>
      <Stack>
        <Section title="Machine">
          <Facts facts={hostFacts(inventory)} />
        </Section>
        <Section title="Tools">
          <Facts facts={Object.fromEntries(tools)} />
        </Section>
      </Stack>
    </div>
  );
}

function Rows({ head, children }: { head: string[]; children: ReactNode }) {
  return (
    <Table className="stacks-on-phones">
      <Table.Thead>
        <Table.Tr>
          {head.map((name) => (
            <Table.Th key={name} ta={name === "Size" ? "right" : undefined}>
              {name}
            </Table.Th>
          ))}
        </Table.Tr>
      </Table.Thead>
      <Table.Tbody>{children}</Table.Tbody>
    </Table>
  );
}

function AllowedTable({ allowed }: { allowed: Allowed[] }) {
  if (allowed.length === 0) return <Text size="sm">Nothing yet, so it can be watched, but can run no benchmark.</Text>;
  return (
    <Rows head={["What", "May", "Size", "State"]}>
      {allowed.map((each) => (
        <Table.Tr key={`${each.binds} ${each.value}`}>
          <Table.Td>
            <span className="mono">{each.value}</span>{" "}
            <Text span size="xs" c="dimmed">
              {each.description}
            </Text>
          </Table.Td>
          <Table.Td>{each.may_overwrite ? "log in and overwrite" : USES[each.binds]}</Table.Td>
          <Table.Td className="figure">{each.size_bytes === null ? "" : size(each.size_bytes)}</Table.Td>
          <Table.Td c={each.problems.length ? "var(--worse)" : "var(--better)"}>
            {each.problems.length ? `Refused. ${each.problems.join(" ")}` : "ready"}
          </Table.Td>
        </Table.Tr>
      ))}
    </Rows>
  );
}

function Capabilities({ reasons }: { reasons: Inventory["layer_kinds"] }) {
  const kinds = useQuery(layerKindsQuery).data ?? [];
  const lacks = (kind: string) => reasons[kind] ?? ["Its worker needs upgrading."];
  const blocked = [...new Set(kinds.flatMap(({ kind }) => lacks(kind)))].map((reason) => ({
    reason,
    titles: kinds.filter(({ kind }) => lacks(kind).includes(reason)).map(({ title }) => title),
  }));
  return (
    <Section title="Layer kinds">
      <Group gap={6}>
        {kinds
          .filter(({ kind }) => lacks(kind).length === 0)
          .map(({ title }) => (
            <Badge key={title} color="teal">
              {title}
            </Badge>
          ))}
      </Group>
      {blocked.length > 0 && (
        <Rows head={["It cannot build", "Because"]}>
          {blocked.map(({ reason, titles }) => (
            <Table.Tr key={reason}>
              <Table.Td w={{ xs: "45%" }}>{titles.join(", ")}</Table.Td>
              <Table.Td>{reason}</Table.Td>
            </Table.Tr>
          ))}
        </Rows>
      )}
    </Section>
  );
}
