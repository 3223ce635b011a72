import { List, SimpleGrid, Stack, Text, Title } from "@mantine/core";
import type { Schemas } from "../../api/types";
import { outlineLines, spansHosts } from "../layerNodes";
import { Section } from "../Page";
import { StackDiagram } from "../StackDiagram";

/** What a reviewer would otherwise have to ask. */
export function Brief({ report, withDiagram }: { report: Schemas["RunReport"]; withDiagram: boolean }) {
  const { layers, result } = report;
  if (layers.length === 0) return null;
  const facts = (
    <>
      {report.bare_figures.length > 0 && <Listed title="The bottom layer alone" texts={report.bare_figures} />}
      <Listed title="Settings that are not defaults" texts={report.chosen_settings} />
    </>
  );
  return (
    <Section
      title="What was measured"
      lead={result.sweep ? `Of the first variant, ${report.variant_labels[0]}.` : result.tuning && "Before tuning."}
    >
      <SimpleGrid cols={{ base: 1, md: 2 }} spacing="xl">
        {withDiagram ? (
          <>
            <Stack>{facts}</Stack>
            <StackDiagram
              nodes={layers.map((layer) => ({ ...layer, lines: outlineLines(layer, spansHosts(layers)) }))}
            />
          </>
        ) : (
          facts
        )}
      </SimpleGrid>
    </Section>
  );
}

function Listed({ title, texts }: { title: string; texts: string[] }) {
  return (
    <div className="wraps">
      <Title order={3} mb={4}>
        {title}
      </Title>
      {texts.length === 0 ? (
        <Text size="sm">None.</Text>
      ) : (
        <List size="sm" listStyleType="none" p={0}>
          {texts.map((text) => (
            <List.Item key={text}>{text}</List.Item>
          ))}
        </List>
      )}
    </div>
  );
}
