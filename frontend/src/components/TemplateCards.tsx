import { Button, Card, Group, NativeSelect, SimpleGrid, Stack, Text, Title } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { type CSSProperties, Fragment, useState } from "react";
import { api, unwrap } from "../api/client";
import { fillTemplate, hostsQuery, useQuickStart } from "../api/queries";
import { useRole } from "../api/roles";
import type { Schemas } from "../api/types";
import { FAMILY_COLOURS } from "../lib/colours";
import { duration } from "../lib/format";
import { ForOperators } from "./ForOperators";
import { ButtonLink } from "./Links";
import { LockedTemplates } from "./LockedTemplates";
import { OnceButton } from "./OnceButton";
import { Failure, Loaded } from "./Page";

type Template = Schemas["TemplateView"];

const CARDS_IN_A_ROW = 3;

export function TemplateCards() {
  const hosts = useQuery(hostsQuery).data ?? [];
  const [host, setHost] = useState<string>();
  const templates = useQuery({
    queryKey: ["templates", host, hosts.map((each) => each.inventory_at)],
    queryFn: () => unwrap(api.GET("/api/templates", { params: { query: { host } } })),
    placeholderData: keepPreviousData,
  });
  return (
    <Stack>
      <Card component="section" aria-label="Diagnose a running stack">
        <Group justify="space-between">
          <div style={{ flex: "1 1 20rem" }}>
            <Title order={2} c="bright">
              My server is slow. Which layer is it?
            </Title>
            <Text size="sm">
              Watch the stack that is already there, under its real traffic. It needs no spare disk and no downtime.
            </Text>
          </div>
          <ButtonLink to="/diagnose" search={{ host }}>
            Diagnose a running stack
          </ButtonLink>
        </Group>
      </Card>
      {hosts.length > 1 && (
        <NativeSelect
          label="For host"
          maw={280}
          data={[{ value: "", label: "Whichever suits each best" }, ...hosts.map((each) => each.name)]}
          value={host ?? ""}
          onChange={({ target }) => setHost(target.value || undefined)}
        />
      )}
      <Loaded query={templates}>
        {(list) => (
          <>
            <Runnable templates={list.filter(({ reasons }) => reasons.length === 0)} />
            <Examples />
            <LockedTemplates templates={list.filter(({ reasons }) => reasons.length > 0)} />
          </>
        )}
      </Loaded>
      <Card>
        <Group justify="space-between">
          <div>
            <Title order={2} c="bright">
              Your own stack
            </Title>
            <Text size="sm">Draw it from disks, LVM, RAID, ZFS, encryption, iSCSI, NVMe/TCP, NFS and filesystems.</Text>
          </div>
          <ForOperators>
            <ButtonLink to="/topologies/$topologyId" params={{ topologyId: "new" }} variant="default">
              Draw a topology
            </ButtonLink>
          </ForOperators>
        </Group>
      </Card>
    </Stack>
  );
}

function Runnable({ templates }: { templates: Template[] }) {
  const topicOf = ({ topic }: Template) => (templates.length > CARDS_IN_A_ROW ? topic : "Ready to run here");
  return [...new Set(templates.map(topicOf))].map((topic) => (
    <Stack key={topic} gap="xs" mt="xs">
      <Title order={2} c="bright">
        {topic}
      </Title>
      <SimpleGrid cols={{ base: 1, sm: 2, md: CARDS_IN_A_ROW }}>
        {templates
          .filter((template) => topicOf(template) === topic)
          .map((template) => (
            <TemplateCard key={template.name} template={template} />
          ))}
      </SimpleGrid>
    </Stack>
  ));
}

function Examples() {
  return (
    <Card component="section" aria-label="Examples">
      <Group justify="space-between">
        <div style={{ flex: "1 1 20rem" }}>
          <Title order={2} c="bright">
            See an answer first
          </Title>
          <Text size="sm">Two examples, recorded on deep stacks. They add nothing to your history.</Text>
        </div>
        <Group gap="xs">
          <Button component="a" href="/examples/result" variant="default">
            What LVM and iSCSI cost
          </Button>
          <Button component="a" href="/examples/diagnosis" variant="default">
            Why a server is slow
          </Button>
        </Group>
      </Group>
    </Card>
  );
}

function TemplateCard({ template }: { template: Template }) {
  const { name, title, host, seconds } = template;
  return (
    <Card component="section" aria-label={title}>
      <Stack gap={6} h="100%">
        <Group wrap="nowrap" align="flex-start" gap="sm">
          <Stack gap={6} flex={1} miw={0}>
            <Title order={3} c="bright">
              {title}
            </Title>
            <Text size="sm">{template.question}</Text>
            <Text size="sm" c="dimmed">
              {template.needs}
              <br />
              {seconds !== null && `Takes about ${seconds < 90 ? "a minute" : duration(seconds)} on ${host}.`}
            </Text>
          </Stack>
          <Stack gap={2} w="10.5rem">
            {template.stacks.map((tiers, index) => (
              <Fragment key={JSON.stringify(tiers)}>
                {index > 0 && (
                  <Text size="xs" c="dimmed" ta="center">
                    or
                  </Text>
                )}
                <Tiers tiers={tiers} />
              </Fragment>
            ))}
          </Stack>
        </Group>
        <Stack mt="auto" pt="xs" gap="xs">
          {name === "quick-start" ? (
            <QuickStart host={host ?? undefined} />
          ) : (
            <ButtonLink
              to="/launch"
              search={{ template: name, host: host ?? undefined }}
              variant="light"
              mr="auto"
              aria-label={`Set up ${title}`}
            >
              Set up
            </ButtonLink>
          )}
        </Stack>
      </Stack>
    </Card>
  );
}

function Tiers({ tiers }: { tiers: Template["stacks"][number] }) {
  return (
    <ol className="tiers" aria-label="Its stack, from the bottom up">
      {tiers.map((row, height) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a stack can have a kind twice
        <li key={height}>
          {row.map(({ title, family }) => (
            <span key={title} title={title} style={{ "--family": FAMILY_COLOURS[family] } as CSSProperties}>
              {title}
            </span>
          ))}
        </li>
      ))}
    </ol>
  );
}

function QuickStart({ host }: { host?: string }) {
  const starting = useQuickStart(host);
  const { data } = useQuery({ queryKey: ["quick-start", host], queryFn: () => fillTemplate("quick-start", host) });
  return (
    <>
      {data?.note && (
        <Text size="sm" c="var(--caution)">
          {data.note}
        </Text>
      )}
      <Failure error={starting.error} />
      <Group gap="xs">
        <OnceButton disabled={!useRole("operator")} loading={starting.isPending} onClick={() => starting.mutate()}>
          Run the quick start
        </OnceButton>
        <ButtonLink to="/launch" search={{ template: "quick-start", host }} variant="default">
          See what it does
        </ButtonLink>
      </Group>
    </>
  );
}
