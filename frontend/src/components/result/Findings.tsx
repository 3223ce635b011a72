import { Anchor, Card, Stack, Text } from "@mantine/core";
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
import { groupFindings } from "./groupFindings";
import { useView } from "./view";

const TONES = {
  invalid: [IconAlertOctagon, "var(--mantine-color-error)"],
  worse: [IconArrowDownRight, "var(--worse)"],
  better: [IconArrowUpRight, "var(--better)"],
  warning: [IconAlertTriangle, "var(--caution)"],
  neutral: [IconPoint, "var(--mantine-color-dimmed)"],
} as const;

type Workloads = { workloads: { name: string }[] };

export const workloadAnchor = ({ workloads }: Workloads, name: string | null) => ({
  "data-workload": workloads.findIndex((workload) => workload.name === name) + 1,
});

/** Within `root`, since a write-up has several results on one page. */
export const scrollToWorkload = (root: Element | null, result: Workloads, name: string | null) =>
  root?.querySelector(`[data-workload="${workloadAnchor(result, name)["data-workload"]}"]`)?.scrollIntoView();

type Props = { findings: Finding[]; toEvidence?: (finding: Finding) => void };

/** It cannot overturn the answer, as when other trials have made up for a discarded one. */
const isSmallCaveat = ({ tone, is_minor }: Finding) => is_minor && (tone === "warning" || tone === "invalid");

const MOST_WARNINGS_IN_VIEW = 3;

type AnswerProps = Props & { note?: string | false; next?: ReactNode; withWarnings?: boolean };

export function Answers({ findings, toEvidence, note, next, withWarnings }: AnswerProps) {
  const answers = findings.filter((finding) => finding.tone !== "warning" && !isSmallCaveat(finding));
  const warnings = withWarnings ? findings.filter((finding) => finding.tone === "warning" && !finding.is_minor) : [];
  if (answers.length + warnings.length === 0) return null;
  const hasHeadings = new Set(answers.flatMap(({ workload }) => workload ?? [])).size > 1;
  return (
    <Card component="section" aria-label="Findings">
      {note && (
        <Text size="sm" c="dimmed" mb={6}>
          {note}
        </Text>
      )}
      <Findings lead findings={answers.slice(0, 1)} toEvidence={toEvidence} />
      {groupFindings(answers).map(({ workload, shown, folded }) => (
        <Stack key={workload} gap={6} mt={hasHeadings ? "sm" : 6}>
          {hasHeadings && (
            <Text size="xs" fw={600} c="dimmed" className="wraps">
              {workload ?? "Overall"}
            </Text>
          )}
          <Findings findings={shown} toEvidence={toEvidence} />
          <More findings={folded} toEvidence={toEvidence} />
        </Stack>
      ))}
      {warnings.length > 0 && (
        <Stack component="section" aria-label="Caveats" gap={6} mt="sm">
          <Findings findings={warnings.slice(0, MOST_WARNINGS_IN_VIEW)} toEvidence={toEvidence} />
          <More findings={warnings.slice(MOST_WARNINGS_IN_VIEW)} toEvidence={toEvidence} />
        </Stack>
      )}
      {next}
    </Card>
  );
}

function More({ findings, toEvidence }: Props) {
  if (findings.length === 0) return null;
  return (
    <details>
      <summary style={{ marginBottom: 6 }}>{findings.length} more</summary>
      <Findings findings={findings} toEvidence={toEvidence} />
    </details>
  );
}

/** With `onlySmall`, those that `Answers` has not shown among its warnings. */
export function Caveats({ findings, toEvidence, onlySmall }: Props & { onlySmall?: boolean }) {
  const [, , frozen] = useView();
  const caveats = findings.filter((finding) => isSmallCaveat(finding) || (!onlySmall && finding.tone === "warning"));
  if (caveats.length === 0) return null;
  return (
    <Section
      title={onlySmall ? "Notes on the trials" : "Caveats"}
      actions={!frozen && manualLink("checks", "About the checks")}
    >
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
      {Math.max(10, 2 * thresholdPercent)}% that includes zero; one that excludes zero is a small difference.{" "}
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

const hasEvidence = ({ workload, step, variant, layer }: Finding) =>
  [workload, step, variant, layer].some((place) => place !== null);

/** In plain elements, since a comparison of eight runs has over a hundred. */
function Findings({ findings, toEvidence, lead }: Props & { lead?: boolean }) {
  return (
    <ul className="findings" data-lead={lead}>
      {findings.map((finding) => {
        const [Icon, colour] = TONES[finding.tone];
        return (
          <li key={finding.text} data-minor={finding.is_minor || undefined}>
            <Icon size={18} color={colour} />
            <p className="wraps">
              {finding.text}{" "}
              {toEvidence && hasEvidence(finding) && (
                <button type="button" className="on-screen mantine-focus-auto" onClick={() => toEvidence(finding)}>
                  Evidence
                </button>
              )}
            </p>
          </li>
        );
      })}
    </ul>
  );
}
