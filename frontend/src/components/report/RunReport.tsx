import { SimpleGrid } from "@mantine/core";
import type { Schemas } from "../../api/types";
import { Code } from "../Code";
import { Diagnoses } from "../diagnosis/DiagnosisView";
import { Empty, Facts, Section } from "../Page";
import { Figures, showsLayers } from "../result/Figures";
import { IostatTables } from "../result/IostatTables";
import { RunNote } from "../result/RunNote";
import { DIRECTIONS, describeSamples, SampleCharts } from "../result/SampleCharts";
import { TrialDrawer } from "../result/TrialDrawer";
import { useView } from "../result/view";
import { firstTabOf, ViewTabs } from "../ViewTabs";
import { Brief } from "./Brief";

export function RunReport({ report }: { report: Schemas["RunReport"] }) {
  const [view] = useView();
  const { run, result, samples, stretches, setup } = report;
  if (run.diagnosis) {
    return (
      <>
        <RunNote note={run.note} />
        {result.diagnoses.length > 0 ? (
          <Diagnoses diagnoses={result.diagnoses} />
        ) : (
          <Empty title="Nothing was recorded">
            {run.ended_at ? "The watch ended before its host had reported." : "Its host has not reported yet."}
          </Empty>
        )}
      </>
    );
  }
  const figures =
    result.rows.length + result.syncs.length > 0 ? (
      <Figures
        about={report}
        result={result}
        brief={
          <>
            <Brief report={report} withDiagram={!showsLayers(report, result)} />
            {report.run_file && (
              <Section title="To repeat it" lead="Save this run file, and give it to iostrata run.">
                <Code label="Run file" text={report.run_file} height={240} />
              </Section>
            )}
          </>
        }
      />
    ) : (
      <Empty title={run.ended_at ? "No trial finished" : "No trial has finished yet"}>This run has no figures.</Empty>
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
        firstLarge="IOPS"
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
    </SimpleGrid>
  );
  const tabs = [
    ...(result.diagnoses.length
      ? [{ value: "diagnosis", label: "Diagnosis", panel: <Diagnoses diagnoses={result.diagnoses} /> }]
      : []),
    { value: "result", label: "Result", panel: figures },
    ...(sampled ? [{ value: "samples", label: "Samples", panel: sampled }] : []),
    ...(stretches.length
      ? [{ value: "iostat", label: "Device tables", panel: <IostatTables items={stretches} /> }]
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
