import { Anchor, Card, Group, Stack, Text } from "@mantine/core";
import {
  IconAlertOctagon,
  IconAlertTriangle,
  IconArrowDownRight,
  IconArrowUpRight,
  IconPoint,
} from "@tabler/icons-react";
import type { ReactNode } from "react";
import type { Finding } from "../../api/types";
import { Section } from "../Page";
import { useView } from "./view";

const FINDINGS_IN_VIEW = 6;

const TONES = {
  invalid: [IconAlertOctagon, "var(--mantine-color-error)"],
  worse: [IconArrowDownRight, "var(--worse)"],
  better: [IconArrowUpRight, "var(--better)"],
  warning: [IconAlertTriangle, "var(--caution)"],
  neutral: [IconPoint, "var(--mantine-color-dimmed)"],
} as const;

export const workloadAnchor = (result: { workloads: { name: string }[] }, name: string | null): string =>
  `workload-${result.workloads.findIndex((each) => each.name === name) + 1}`;

type Props = { findings: Finding[]; toEvidence?: (finding: Finding) => void };

export function Answers({ findings, toEvidence, note, next }: Props & { note?: string | false; next?: ReactNode }) {
  const answers = findings.filter((finding) => finding.tone !== "warning");
  if (answers.length === 0) return null;
  return (
    <Card component="section" aria-label="Findings">
      {note && (
        <Text size="sm" c="dimmed" mb={6}>
          {note}
        </Text>
      )}
      <Findings lead findings={answers.slice(0, FINDINGS_IN_VIEW)} toEvidence={toEvidence} />
      {answers.length > FINDINGS_IN_VIEW && (
        <details style={{ marginTop: 6 }}>
          <summary style={{ marginBottom: 6 }}>{answers.length - FINDINGS_IN_VIEW} more</summary>
          <Findings findings={answers.slice(FINDINGS_IN_VIEW)} toEvidence={toEvidence} />
        </details>
      )}
      {next}
    </Card>
  );
}

export function Caveats({ findings, toEvidence }: Props) {
  const [, , frozen] = useView();
  const caveats = findings.filter((finding) => finding.tone === "warning");
  if (caveats.length === 0) return null;
  return (
    <Section title="Caveats" actions={!frozen && manualLink("checks", "About the checks")}>
      <Findings findings={caveats} toEvidence={toEvidence} />
    </Section>
  );
}

export function Rules({ thresholdPercent }: { thresholdPercent: number }) {
  const [, , frozen] = useView();
  return (
    <Text size="sm" c="dimmed">
      Better and worse need three trials, a 95% interval clear of zero and a change of over {thresholdPercent}%, and
      more evidence the more comparisons a page has. No difference found needs an interval within ±
      {Math.max(10, 2 * thresholdPercent)}%.{" "}
      {!frozen && (
        <>
          {manualLink("method", "The method")} and {manualLink("checks", "the checks")}
        </>
      )}
    </Text>
  );
}

const manualLink = (page: string, text: string) => (
  <Anchor inherit underline="always" href={`/manual/${page}`}>
    {text}
  </Anchor>
);

function Findings({ findings, toEvidence, lead }: Props & { lead?: boolean }) {
  return (
    <Stack component="ul" gap={6} m={0} p={0}>
      {findings.map((finding, index) => {
        const [Icon, colour] = TONES[finding.tone];
        const large = lead && index === 0;
        return (
          <Group component="li" key={finding.text} gap={8} wrap="nowrap" align="flex-start">
            <Icon size={18} color={colour} style={{ flex: "none", marginTop: large ? 5 : 1 }} />
            <Text
              size={large ? "lg" : "sm"}
              fw={large ? 600 : undefined}
              c={large ? "bright" : undefined}
              className="wraps"
            >
              {finding.text}{" "}
              {toEvidence &&
                (finding.workload !== null ||
                  finding.step !== null ||
                  finding.variant !== null ||
                  finding.layer !== null) && (
                  <Anchor
                    component="button"
                    size="xs"
                    underline="always"
                    className="on-screen"
                    onClick={() => toEvidence(finding)}
                  >
                    Evidence
                  </Anchor>
                )}
            </Text>
          </Group>
        );
      })}
    </Stack>
  );
}
