import { Card, Group, Stack, Text } from "@mantine/core";
import { IconCheck, IconCircle, IconPlayerPlayFilled, IconPlayerStop, IconX } from "@tabler/icons-react";
import { useState } from "react";
import type { LogLine, Run, Step } from "../../api/types";
import { Section } from "../../components/Page";
import { duration, stopwatch } from "../../lib/format";
import { useLog } from "./queries";
import { startOf } from "./SamplesTab";

const STATES = {
  pending: [IconCircle, "var(--unsure-fill)"],
  running: [IconPlayerPlayFilled, "var(--bar)"],
  done: [IconCheck, "var(--better)"],
  failed: [IconX, "var(--mantine-color-error)"],
  cancelled: [IconPlayerStop, "var(--mantine-color-dimmed)"],
} as const;

export function StepLine({ step, run }: { step: Step; run: Run }) {
  const [Icon, colour] = STATES[step.state];
  const took = step.started_ms && step.ended_ms ? duration((step.ended_ms - step.started_ms) / 1000) : "";
  const share = step.state === "running" && step.fraction ? `${Math.floor(step.fraction * 100)}%` : "";
  return (
    <Group gap={8} wrap="nowrap" align="flex-start">
      <Icon size={16} color={colour} role="img" aria-label={step.state} style={{ flex: "none", marginTop: 2 }} />
      <Text
        size="sm"
        flex={1}
        className="wraps"
        c={step.state === "pending" ? "dimmed" : undefined}
        fw={step.state === "running" ? 600 : undefined}
      >
        {step.title}
        {run.hosts.length > 1 && ` (${step.host})`}
      </Text>
      <Text size="xs" c="dimmed" className="figure" mt={2}>
        {[step.state === "failed" || step.state === "cancelled" ? step.state : "", share, took]
          .filter(Boolean)
          .join(" · ")}
      </Text>
    </Group>
  );
}

export function LogLines({ lines, run }: { lines: LogLine[]; run: Run }) {
  return (
    <div className="code" role="log" aria-live="off">
      {lines.map((line) => (
        <Group key={line.id} gap={10} wrap="nowrap" align="flex-start">
          <Text inherit c="dimmed" style={{ whiteSpace: "nowrap" }}>
            {stopwatch(line.at_ms - startOf(run))} {run.hosts.length > 1 && line.host}
          </Text>
          <div>
            {line.command}
            {line.status !== 0 && (
              <Text inherit span c="var(--worse)">
                {line.status === null ? " (timed out)" : ` (status ${line.status})`}
              </Text>
            )}
            <Text inherit c="dimmed">
              {line.output.trimEnd()}
            </Text>
          </div>
        </Group>
      ))}
    </div>
  );
}

export function StepsTab({ run }: { run: Run }) {
  const log = useLog(run).data ?? [];
  const linesOf = (index: number | null) => log.filter((line) => line.step === index);
  const rounds = [...new Set(run.steps.map((step) => step.round))];
  const reached = run.state === "succeeded" ? 1 : (run.steps.findLast((step) => step.state !== "pending")?.round ?? 1);
  const [toggled, setToggled] = useState<Record<number, boolean>>({});
  return (
    <Stack gap="xs">
      {rounds.map((round) => {
        const steps = run.steps.filter((step) => step.round === round);
        const open = toggled[round] ?? round === reached;
        return (
          <Card key={round} py="sm">
            <details
              open={open}
              onToggle={({ currentTarget }) =>
                currentTarget.open !== open && setToggled({ ...toggled, [round]: !open })
              }
            >
              <summary>
                <b>
                  Round {round}
                  {steps[0]?.confirming && ", to confirm the leaders"}
                </b>
                : {steps.filter((step) => step.state === "done").length} of {steps.length} steps done
              </summary>
              <Stack gap={8} mt="sm">
                {(open ? steps : []).map((step) => (
                  <div key={step.index}>
                    <StepLine step={step} run={run} />
                    {linesOf(step.index).length > 0 && (
                      <div style={{ margin: "4px 0 0 24px" }}>
                        <LogLines lines={linesOf(step.index)} run={run} />
                      </div>
                    )}
                  </div>
                ))}
              </Stack>
            </details>
          </Card>
        );
      })}
      {linesOf(null).length > 0 && (
        <Section title="Clean-up">
          <LogLines lines={linesOf(null)} run={run} />
        </Section>
      )}
    </Stack>
  );
}
