import { Stack, Text } from "@mantine/core";
import type { PlanPreview } from "../../api/types";
import { Code } from "../../components/Code";
import { spansHosts } from "../../components/layerNodes";
import { Section } from "../../components/Page";
import { TextButton } from "../../components/Yaml";

export function Commands({ plan }: { plan: PlanPreview }) {
  const where = (host: string) => (spansHosts(plan.layers) ? `, on ${host}` : "");
  const heading = (step: PlanPreview["steps"][number]) => `# ${step.title}${where(step.host)}`;
  const commands = plan.steps.map((step) => [heading(step), ...step.commands].join("\n"));
  if (plan.steps_not_shown) commands.push(`# … and ${plan.steps_not_shown} more steps like these`);
  const jobFiles = plan.steps.filter((step) => step.job_file).map((step) => `${heading(step)}\n${step.job_file}`);
  return (
    <Section
      title="Commands"
      lead="Everything in a round that changes the host. Variables stand for what only the host will know."
      actions={
        <TextButton
          label="Show as shell script"
          fileName="stack"
          extension="sh"
          fetchText={async () => ({ text: plan.script })}
        />
      }
    >
      <Stack gap="sm">
        <Code label="Commands that will run" text={commands.join("\n\n")} height={420} />
        <details>
          <Text component="summary" size="sm">
            The job files that fio reads
          </Text>
          <Code label="Job files" text={jobFiles.join("\n")} height={420} />
        </details>
      </Stack>
    </Section>
  );
}
