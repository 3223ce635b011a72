import { SimpleGrid, Stack, Title } from "@mantine/core";
import { Fragment } from "react";
import type { Run } from "../../api/types";
import { hostFacts } from "../../components/describe";
import { outlineLines, spansHosts } from "../../components/layerNodes";
import { Facts, Section } from "../../components/Page";
import { useView } from "../../components/result/view";
import { StackDiagram } from "../../components/StackDiagram";
import { alikeGroups } from "./alike";
import { layersOf } from "./queries";
import { VariantSelect } from "./VariantSelect";

export function SetupTab({ run }: { run: Run }) {
  const [{ variant = 0 }] = useView();
  const layers = layersOf(run, variant);
  const steps = run.steps.filter((step) => layersOf(run, step.variant) === layers);
  const readBack = (id: string) =>
    steps.findLast((step) => step.layers[0] === id && Object.keys(step.settings).length > 0)?.settings;
  return (
    <div className="with-aside">
      <Section
        title="Settings"
        lead="As the kernel reported them once each layer was built."
        actions={run.builds.length > 1 && <VariantSelect run={run} />}
      >
        <SimpleGrid cols={{ base: 1, sm: 2 }} spacing="lg">
          {alikeGroups(
            layers.map(({ id, kind, title }) => ({ kind, title, settings: readBack(id) ?? { state: "not built" } })),
          ).map(({ title, shared, own }) => (
            <Fragment key={title}>
              <Block title={title} facts={shared} />
              {own && <Block title="What tells them apart" facts={own} />}
            </Fragment>
          ))}
        </SimpleGrid>
      </Section>
      <Stack>
        <Section title="Stack">
          <StackDiagram nodes={layers.map((layer) => ({ ...layer, lines: outlineLines(layer, spansHosts(layers)) }))} />
        </Section>
        {run.hosts.map((host) => (
          <Section key={host.id} title={host.name} lead="As it was at the launch.">
            <Facts facts={hostFacts(host.inventory)} />
          </Section>
        ))}
      </Stack>
    </div>
  );
}

function Block({ title, facts }: { title: string; facts: Record<string, string> }) {
  return (
    <div>
      <Title order={3} mb={4} className="wraps">
        {title}
      </Title>
      <Facts facts={facts} />
    </div>
  );
}
