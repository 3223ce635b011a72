import { Alert, Drawer, Stack, Text, Title } from "@mantine/core";
import type { ReactNode } from "react";
import type { Result, TrialResult } from "../../api/types";
import { Facts } from "../Page";
import { exactly, METRICS, metricsIn } from "./metrics";
import { useView } from "./view";

type Props = { result?: Result; evidence?: (trial: TrialResult) => ReactNode };

/** The figures and checks of the trial in view. */
export function TrialDrawer({ result, evidence }: Props) {
  const [view, show] = useView();
  // One for each workload that ran in it.
  const parts = result?.trials.filter((each) => each.step === view.trial) ?? [];
  const [trial] = parts;
  const layer = result?.rows.find((row) => row.layer === trial?.layer)?.title ?? trial?.layer;
  return (
    <Drawer
      opened={Boolean(trial)}
      onClose={() => show({ trial: undefined })}
      position="right"
      size={evidence ? 900 : 560}
      title={
        trial && (
          <b className="wraps">{`${trial.control ? "Control on " : ""}${layer}: ${parts.map(({ workload }) => workload).join(" + ")}, ${trial.ended_ms ? "round" : "trial"} ${trial.round}`}</b>
        )
      }
    >
      {trial && (
        <Stack>
          {parts.map((part) => (
            <Stack key={part.workload}>
              {parts.length > 1 && <Title order={3}>{part.workload}</Title>}
              <FiguresAndChecks trial={part} />
            </Stack>
          ))}
          {typeof trial.skew_ms === "number" && (
            <Text size="sm">Its loads began within {Math.max(5, trial.skew_ms)} ms of each other.</Text>
          )}
          {evidence?.(trial)}
        </Stack>
      )}
    </Drawer>
  );
}

function FiguresAndChecks({ trial }: { trial: TrialResult }) {
  return (
    <>
      <Facts
        facts={Object.fromEntries(
          metricsIn([trial]).map((key) => [METRICS[key].title, exactly(trial.figures[key], key) ?? "not measured"]),
        )}
      />
      {trial.checks.map((check) => (
        <Alert
          key={check.code}
          color={check.invalidates ? "red" : "yellow"}
          title={`${check.title}${check.invalidates ? ", so this trial is not counted" : ""}`}
        >
          {check.evidence} {check.remedy}
        </Alert>
      ))}
      {trial.checks.length === 0 && (
        <Text size="sm" c="var(--better)">
          It passed every check{trial.cross_checked ? "" : " that could be made"}.
        </Text>
      )}
    </>
  );
}
