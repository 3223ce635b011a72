import { Alert, Button, Drawer, Stack, Tabs, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { api, unwrap } from "../../api/client";
import type { Run, TrialResult } from "../../api/types";
import { Code } from "../../components/Code";
import { Facts, Loaded } from "../../components/Page";
import { download } from "../../lib/download";
import { FlowDiagram } from "./FlowDiagram";
import { exactly, METRIC_KEYS, METRICS } from "./metrics";
import { layersOf, resultQuery, samplesQuery, stepAt, useView } from "./queries";
import { SampleCharts } from "./SampleCharts";
import { startOf } from "./SamplesTab";

export function TrialDrawer({ run }: { run: Run }) {
  const [view, show] = useView();
  const result = useQuery({ ...resultQuery(run), enabled: view.trial !== undefined }).data;
  const trial = result?.trials.find((each) => each.step === view.trial);
  const title = trial && `${stepAt(run, trial.step)?.title.replace(/^Measure /, "")}, round ${trial.round}`;
  return (
    <Drawer
      opened={Boolean(trial)}
      onClose={() => show({ trial: undefined })}
      position="right"
      size={900}
      title={<b>{title}</b>}
    >
      {trial && <Details run={run} trial={trial} />}
    </Drawer>
  );
}

function Details({ run, trial }: { run: Run; trial: TrialResult }) {
  const details = useQuery({
    queryKey: ["run", run.id, "trial", trial.step],
    queryFn: () =>
      unwrap(api.GET("/api/runs/{run_id}/trials/{step}", { params: { path: { run_id: run.id, step: trial.step } } })),
  });
  const samples = useQuery(samplesQuery(run.id, { from_ms: trial.started_ms - 1000, to_ms: trial.ended_ms + 2000 }));
  return (
    <Stack>
      <Facts
        facts={Object.fromEntries(
          METRIC_KEYS.map((key) => [METRICS[key].title, exactly(trial.figures[key], key) ?? "not measured"]),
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
      <Loaded query={details}>
        {({ flow, job_file, output, errors }) => (
          <Tabs defaultValue="flow" keepMounted={false} styles={{ panel: { paddingTop: 16 } }}>
            <Tabs.List>
              <Tabs.Tab value="flow">Flow</Tabs.Tab>
              <Tabs.Tab value="samples">Samples</Tabs.Tab>
              <Tabs.Tab value="job">Job file</Tabs.Tab>
              <Tabs.Tab value="output">fio's output</Tabs.Tab>
            </Tabs.List>
            <Tabs.Panel value="flow">
              <FlowDiagram layers={layersOf(run, trial.variant)} flow={flow} />
            </Tabs.Panel>
            <Tabs.Panel value="samples">
              <Loaded query={samples}>
                {({ series, bucket_ms }) => (
                  <SampleCharts
                    series={series}
                    bucketMs={bucket_ms}
                    startMs={startOf(run)}
                    steps={run.steps}
                    direction="both"
                  />
                )}
              </Loaded>
            </Tabs.Panel>
            <Tabs.Panel value="job">
              <Code label="fio job file" text={job_file} />
            </Tabs.Panel>
            <Tabs.Panel value="output">
              <Stack gap="xs">
                {errors && <Code label="fio's errors" text={errors} height={160} />}
                <Code label="fio's raw output" text={output} />
                <Button
                  variant="default"
                  mr="auto"
                  onClick={() => download(`run ${run.id} trial ${trial.step}`, "json", output)}
                >
                  Download
                </Button>
              </Stack>
            </Tabs.Panel>
          </Tabs>
        )}
      </Loaded>
    </Stack>
  );
}
