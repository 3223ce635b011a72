import { Anchor, Container, Group, SimpleGrid, Text } from "@mantine/core";
import { useState } from "react";
import type { Schemas } from "../../api/types";
import { EmulatedBadge, RunBadges, Tags } from "../../components/Badges";
import { Code } from "../../components/Code";
import { ComparisonView } from "../../components/comparison/ComparisonView";
import { RunCards } from "../../components/comparison/RunCards";
import { lineInView } from "../../components/comparison/runs";
import { describeRun } from "../../components/describe";
import { Diagnoses } from "../../components/diagnosis/DiagnosisView";
import { GroupView } from "../../components/GroupView";
import { Empty, Facts, Page, Section, Warnings } from "../../components/Page";
import { Figures } from "../../components/result/Figures";
import { IostatTables } from "../../components/result/IostatTables";
import { RunNote } from "../../components/result/RunNote";
import { DIRECTIONS, describeSamples, SampleCharts } from "../../components/result/SampleCharts";
import { TrialDrawer } from "../../components/result/TrialDrawer";
import { useView, type View, ViewContext } from "../../components/result/view";
import { firstTabOf, ViewTabs } from "../../components/ViewTabs";
import { moment } from "../../lib/format";

const EXPORTS = { md: "Markdown", csv: "CSV", json: "JSON", html: "HTML" };
const CORRECTED =
  "iostrata's analysis has been corrected since this page was made. Its figures are as they were then, so ask for a new link.";

/** A frozen run or comparison, for someone with no account. */
export function ReportPage({ report, corrected, exports_path }: Schemas["Shared"]) {
  const [view, setView] = useState<View>(
    Object.fromEntries(Object.entries(report.view).filter(([, value]) => value !== null)),
  );
  const { run, comparison } = report;
  const sharedLine = comparison && lineInView(comparison, view.line) === report.view.line;
  return (
    <ViewContext value={[view, (changes) => setView({ ...view, ...changes }), true]}>
      <Container component="main" size={1400} pt="lg" pb={48}>
        <Page
          title={report.title}
          badges={
            report.group_result?.emulated ? (
              <EmulatedBadge />
            ) : (
              run && (
                <>
                  <RunBadges run={run.run} quiet />
                  <Tags tags={run.run.tags} />
                </>
              )
            )
          }
          lead={run && describeRun(run.run)}
        >
          <Warnings warnings={corrected ? [CORRECTED] : []} />
          {run && <RunReport report={run} />}
          {report.group_result && <GroupView group={report.group_result} />}
          {comparison && (
            <>
              <RunCards comparison={comparison} />
              <ComparisonView comparison={comparison} overlay={sharedLine ? report.overlay : undefined} />
            </>
          )}
          <Group component="footer" gap="sm">
            <Text size="sm" c="dimmed" mr="auto">
              Made with iostrata. The figures are as they stood on {moment(report.made_at)}.
            </Text>
            {exports_path &&
              Object.entries(EXPORTS).map(([form, label]) => (
                <Anchor
                  key={form}
                  size="sm"
                  underline="always"
                  className="on-screen"
                  href={`${exports_path}/${form}`}
                  download
                >
                  {label}
                </Anchor>
              ))}
          </Group>
        </Page>
      </Container>
    </ViewContext>
  );
}

function RunReport({ report }: { report: Schemas["RunReport"] }) {
  const [view] = useView();
  const { run, result, samples, stretches, setup } = report;
  if (run.diagnosis) {
    return (
      <>
        <RunNote note={run.note} />
        {result.diagnoses.length > 0 ? (
          <Diagnoses diagnoses={result.diagnoses} />
        ) : (
          <Empty title="Nothing was recorded">The watch ended before its host had reported.</Empty>
        )}
      </>
    );
  }
  const figures =
    result.rows.length + result.syncs.length > 0 ? (
      <Figures about={report} result={result} />
    ) : (
      <Empty title="No trial finished">This run has no figures.</Empty>
    );
  const sampled = samples && (
    <Section
      title="Samples"
      lead={`${describeSamples(samples, view.reduce)}${view.direction ? `: ${view.direction}s only` : ""}. Trials are shaded.`}
    >
      <SampleCharts
        series={samples.series}
        peak={samples.peak}
        bucketMs={samples.bucket_ms}
        startMs={Date.parse(run.started_at ?? run.created_at)}
        steps={report.steps}
        direction={DIRECTIONS.find((each) => each === view.direction) ?? "both"}
      />
    </Section>
  );
  const settings = (
    <SimpleGrid cols={{ base: 1, sm: 2, lg: 3 }}>
      {Object.entries(setup).map(
        ([section, facts]) =>
          Object.keys(facts).length > 0 && (
            <Section key={section} title={section}>
              <Facts facts={facts} />
            </Section>
          ),
      )}
      {report.run_file && (
        <Section title="Run file" lead="Give it to iostrata run to repeat this.">
          <Code label="Run file" text={report.run_file} height={360} />
        </Section>
      )}
    </SimpleGrid>
  );
  const tabs = [
    ...(result.diagnoses.length
      ? [{ value: "diagnosis", label: "Diagnosis", panel: <Diagnoses diagnoses={result.diagnoses} /> }]
      : []),
    { value: "result", label: "Result", panel: figures },
    ...(sampled ? [{ value: "samples", label: "Samples", panel: sampled }] : []),
    ...(stretches.length
      ? [{ value: "iostat", label: "iostat tables", panel: <IostatTables items={stretches} /> }]
      : []),
    { value: "setup", label: "Set-up", panel: settings },
  ];
  return (
    <>
      <RunNote note={run.note} />
      <ViewTabs tabs={tabs} first={firstTabOf(result)} />
      <TrialDrawer result={result} />
    </>
  );
}
