import { Alert, Anchor, Container, Group, Text } from "@mantine/core";
import { useEffect, useState } from "react";
import type { Schemas } from "../../api/types";
import { EmulatedBadge, RunBadges, Tags } from "../../components/Badges";
import { describeRun } from "../../components/describe";
import { Page, Warnings } from "../../components/Page";
import { ReportBody } from "../../components/report/ReportBody";
import { moment } from "../../lib/format";

type Shared = Schemas["Shared"];

const FOLLOW_EVERY_MS = 10_000;
const EXPORTS = { md: "Markdown", csv: "CSV", json: "JSON", html: "HTML" };
const CORRECTED =
  "iostrata's analysis has been corrected since this page was made. Its figures are as they were then, so ask for a new link.";

function useFollowing(first: Shared): Shared {
  const [shared, setShared] = useState(first);
  const path = shared.in_progress && shared.exports_path;
  useEffect(() => {
    if (!path) return;
    const follow = async () => {
      // The next try mends a network cut, and a reload tells why a link has ended.
      const answer = await fetch(path).catch(() => undefined);
      if (answer?.ok) setShared(await answer.json());
      else if (answer?.status === 404 || answer?.status === 410) location.reload();
    };
    const timer = window.setInterval(follow, FOLLOW_EVERY_MS);
    return () => window.clearInterval(timer);
  }, [path]);
  return shared;
}

/** A run, a comparison or a write-up, for someone with no account. */
export function ReportPage(first: Shared) {
  const { report, corrected, in_progress, is_example, exports_path } = useFollowing(first);
  const { run } = report;
  return (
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
        lead={run && !is_example && describeRun(run.run)}
      >
        {is_example && (
          <Alert role="note" title="An example">
            It was recorded on a real kernel in a virtual machine with emulated disks, and is not among your runs.{" "}
            <Anchor href="/" inherit underline="always">
              Measure or diagnose your own
            </Anchor>
            .
          </Alert>
        )}
        <Warnings warnings={corrected ? [CORRECTED] : []} />
        {in_progress && (
          <Alert role="note">
            A run on this page has not ended, so its figures and verdicts may still change.
            {exports_path && " The page follows it until it ends."}
          </Alert>
        )}
        <ReportBody report={report} />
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
  );
}
