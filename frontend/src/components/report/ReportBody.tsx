import { Group, Stack, Text, Title } from "@mantine/core";
import { useState } from "react";
import type { Schemas } from "../../api/types";
import { RunBadges } from "../Badges";
import { ComparisonView } from "../comparison/ComparisonView";
import { RunCards } from "../comparison/RunCards";
import { lineInView } from "../comparison/runs";
import { describeRun } from "../describe";
import { GroupView } from "../GroupView";
import { type View, ViewContext } from "../result/view";
import { RunReport } from "./RunReport";

type Report = Schemas["Report"];

/** All that a link shows beneath its title. */
export function ReportBody({ report }: { report: Report }) {
  if (report.parts.length === 0) return <Part report={report} />;
  return (
    <>
      {report.conclusion && (
        <Text component="section" aria-label="Conclusion" size="lg" c="bright" className="note wraps">
          {report.conclusion}
        </Text>
      )}
      {report.parts.map((part, index) => (
        <Stack
          component="section"
          aria-label={`Part ${index + 1}`}
          key={part.run?.run.id ?? part.question}
          className="part"
        >
          <div>
            <Group gap="xs">
              <Title order={2} fz="xl" c="bright" className="wraps">
                {index + 1}. {part.title}
              </Title>
              {part.run && <RunBadges run={part.run.run} quiet />}
            </Group>
            <Text c="dimmed" size="sm">
              {part.run && describeRun(part.run.run)}
            </Text>
          </div>
          <Part report={part} />
        </Stack>
      ))}
    </>
  );
}

function Part({ report }: { report: Report }) {
  const [view, setView] = useState<View>(
    Object.fromEntries(Object.entries(report.view).filter(([, value]) => value !== null)),
  );
  const { run, comparison } = report;
  const sharedLine = comparison && lineInView(comparison, view.line) === report.view.line;
  return (
    <ViewContext value={[view, (changes) => setView({ ...view, ...changes }), true]}>
      {report.question && (
        <Text size="lg" className="wraps">
          {report.question}
        </Text>
      )}
      {run && <RunReport report={run} />}
      {report.group_result && <GroupView group={report.group_result} />}
      {comparison && (
        <>
          <RunCards comparison={comparison} />
          <ComparisonView comparison={comparison} overlay={sharedLine ? report.overlay : undefined} />
        </>
      )}
    </ViewContext>
  );
}
