import { Button, Card, Group, SimpleGrid, Stack, Text, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { fillTemplate, templatesQuery, useQuickStart } from "../api/queries";
import { ButtonLink } from "./Links";
import { Failure, Loaded } from "./Page";

export function TemplateCards() {
  const templates = useQuery(templatesQuery);
  return (
    <Loaded query={templates}>
      {(list) => (
        <SimpleGrid cols={{ base: 1, sm: 2, md: 3 }}>
          {list.map((template) => (
            <Card key={template.name}>
              <Stack gap={6} h="100%">
                <Title order={2} c="bright">
                  {template.title}
                </Title>
                <Text size="sm">{template.question}</Text>
                <Text size="sm" c="dimmed" mb="auto" pb="xs">
                  {template.needs}
                </Text>
                {template.name === "quick-start" ? (
                  <QuickStart />
                ) : (
                  <ButtonLink
                    to="/launch"
                    search={{ template: template.name }}
                    variant="default"
                    mr="auto"
                    aria-label={`Set up ${template.title}`}
                  >
                    Set up
                  </ButtonLink>
                )}
              </Stack>
            </Card>
          ))}
          <Card>
            <Stack gap={6} h="100%">
              <Title order={2} c="bright">
                Your own stack
              </Title>
              <Text size="sm" mb="auto" pb="xs">
                Draw it from disks, LVM, RAID, encryption, iSCSI, NVMe/TCP and filesystems.
              </Text>
              <ButtonLink to="/topologies/$topologyId" params={{ topologyId: "new" }} variant="default" mr="auto">
                Draw a topology
              </ButtonLink>
            </Stack>
          </Card>
        </SimpleGrid>
      )}
    </Loaded>
  );
}

function QuickStart() {
  const starting = useQuickStart();
  const { data } = useQuery({ queryKey: ["templates", "quick-start"], queryFn: () => fillTemplate("quick-start") });
  return (
    <>
      {data?.note && (
        <Text size="sm" c="var(--caution)" pb="xs">
          {data.note}
        </Text>
      )}
      <Failure error={starting.error} />
      <Group gap="xs">
        <Button loading={starting.isPending} onClick={() => starting.mutate()}>
          Run the quick start
        </Button>
        <ButtonLink to="/launch" search={{ template: "quick-start" }} variant="default">
          See what it does
        </ButtonLink>
      </Group>
    </>
  );
}
