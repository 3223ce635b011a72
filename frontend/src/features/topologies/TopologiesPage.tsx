import { Card, Group, SimpleGrid, Text, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { api, queryClient, unwrap } from "../../api/client";
import { layerKindsQuery, topologiesQuery } from "../../api/queries";
import type { LayerKind, Schemas } from "../../api/types";
import { ConfirmButton } from "../../components/Confirm";
import { ForOperators } from "../../components/ForOperators";
import { ButtonLink, TextLink } from "../../components/Links";
import { byKind, describeStack } from "../../components/layerNodes";
import { Empty, Loaded, Page } from "../../components/Page";
import { moment } from "../../lib/format";

export function TopologiesPage() {
  const topologies = useQuery(topologiesQuery);
  const kinds = useQuery(layerKindsQuery).data ?? [];
  const draw = (
    <ForOperators>
      <ButtonLink to="/topologies/$topologyId" params={{ topologyId: "new" }}>
        Draw a topology
      </ButtonLink>
    </ForOperators>
  );
  return (
    <Page
      title="Topologies"
      lead="Stacks to measure. Their sources are bound to a host's devices at launch."
      actions={topologies.data?.length ? draw : null}
    >
      <Loaded query={topologies}>
        {(list) =>
          list.length === 0 ? (
            <Empty title="No topologies yet" actions={draw}>
              Start from a disk or a file, and add LVM, RAID, encryption, a network target or a filesystem on top.
            </Empty>
          ) : (
            <SimpleGrid cols={{ base: 1, sm: 2, lg: 3 }}>
              {list.map((saved) => (
                <TopologyCard key={saved.id} saved={saved} kinds={kinds} />
              ))}
            </SimpleGrid>
          )
        }
      </Loaded>
    </Page>
  );
}

function TopologyCard({ saved, kinds }: { saved: Schemas["TopologyView"]; kinds: LayerKind[] }) {
  const { id, topology } = saved;
  const remove = () =>
    unwrap(api.DELETE("/api/topologies/{topology_id}", { params: { path: { topology_id: id } } })).then(() =>
      queryClient.invalidateQueries(topologiesQuery),
    );
  return (
    <Card component="article" className="wraps">
      <Title order={2}>
        <TextLink to="/topologies/$topologyId" params={{ topologyId: String(id) }} underline="hover">
          {topology.name}
        </TextLink>
      </Title>
      <Text size="sm" lineClamp={2}>
        {topology.description}
      </Text>
      <Text size="sm" c="dimmed" mt={4} mb="auto">
        {describeStack(topology.layers, byKind(kinds))}
      </Text>
      <Group gap="xs" mt="md">
        <ForOperators>
          <ButtonLink to="/launch" search={{ topology: id }} size="xs">
            Launch
          </ButtonLink>
          <ButtonLink
            to="/topologies/$topologyId"
            params={{ topologyId: "new" }}
            search={{ copy: id }}
            size="xs"
            variant="default"
          >
            Copy
          </ButtonLink>
          <ConfirmButton
            label="Delete"
            size="xs"
            question={`Delete “${topology.name}”?`}
            consequence="Past runs keep their own copy."
            action={remove}
          />
        </ForOperators>
        <Text size="xs" c="dimmed" ml="auto">
          {moment(saved.updated_at)}
        </Text>
      </Group>
    </Card>
  );
}
