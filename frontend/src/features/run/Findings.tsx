import { Anchor, Group, Stack, Text } from "@mantine/core";
import {
  IconAlertOctagon,
  IconAlertTriangle,
  IconArrowDownRight,
  IconArrowUpRight,
  IconPoint,
} from "@tabler/icons-react";
import type { Finding, Result } from "../../api/types";
import { useView } from "./queries";

const TONES = {
  invalid: [IconAlertOctagon, "var(--mantine-color-error)"],
  worse: [IconArrowDownRight, "var(--worse)"],
  better: [IconArrowUpRight, "var(--better)"],
  warning: [IconAlertTriangle, "var(--caution)"],
  neutral: [IconPoint, "var(--mantine-color-dimmed)"],
} as const;

export const workloadAnchor = (result: Result, name: string | null): string =>
  `workload-${result.workloads.findIndex((each) => each.name === name) + 1}`;

export function Findings({ findings, result, lead }: { findings: Finding[]; result: Result; lead?: boolean }) {
  const [, show] = useView();
  return (
    <Stack component="ul" gap={6} m={0} p={0}>
      {findings.map((finding, index) => {
        const [Icon, colour] = TONES[finding.tone];
        const large = lead && index === 0;
        const toEvidence = () =>
          finding.step !== null
            ? show({ trial: finding.step })
            : result.sweep && finding.variant !== null
              ? show({ variant: finding.variant })
              : document.getElementById(workloadAnchor(result, finding.workload))?.scrollIntoView();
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
              <Anchor component="button" size="xs" underline="always" onClick={toEvidence}>
                Evidence
              </Anchor>
            </Text>
          </Group>
        );
      })}
    </Stack>
  );
}
