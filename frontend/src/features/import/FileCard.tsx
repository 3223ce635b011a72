import { Anchor, Button, Group, Stack, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, queryClient, unwrap } from "../../api/client";
import { workloadsQuery } from "../../api/queries";
import type { Contents } from "../../api/types";
import { describeWorkload } from "../../components/describe";
import { TextLink } from "../../components/Links";
import { OnceButton } from "../../components/OnceButton";
import { Failure, Section } from "../../components/Page";
import { SourceText } from "../../components/SourceText";
import { counted } from "../../lib/format";
import { Amend } from "./Amend";
import type { GivenFile } from "./draft";

const PROBLEMS_IN_VIEW = 8;

type Props = {
  file: GivenFile;
  contents: Contents;
  onRemove: () => void;
  onAmended: (digest: string, contents: Contents) => void;
};

export function FileCard({ file, contents, onRemove, onAmended }: Props) {
  const [line, setLine] = useState<number>();
  const { items, workloads, problems } = contents;
  const tables = items.reduce(
    (sum, { stretch }) => sum + (stretch ? stretch.tables + Number(stretch.has_since_boot) : 0),
    0,
  );
  const counts = {
    "fio result": items.filter((item) => !item.stretch).length,
    [contents.understood.some(({ kind }) => kind === "sar") ? "sysstat table" : "iostat table"]: tables,
    "fio job": workloads.length,
    "diagnosed stack": contents.diagnoses.length,
    problem: problems.length,
  };
  const lineLink = (at: number) => (
    <Anchor component="button" inherit underline="always" onClick={() => setLine(at)}>
      Line {at}
    </Anchor>
  );
  return (
    <Section
      title={file.name}
      lead={Object.entries(counts)
        .flatMap(([noun, count]) => (count ? counted(count, noun) : []))
        .join(" · ")}
      actions={
        <>
          <Button
            size="xs"
            variant="default"
            aria-expanded={Boolean(line)}
            onClick={() => setLine(line ? undefined : 1)}
          >
            {line ? "Hide the text" : "Show the text"}
          </Button>
          <Button size="xs" variant="default" onClick={onRemove}>
            Remove
          </Button>
        </>
      }
    >
      <Stack gap="xs">
        {problems.slice(0, PROBLEMS_IN_VIEW).map((problem) => (
          <Text key={`${problem.line} ${problem.message}`} size="sm" c="var(--caution)" className="wraps">
            {problem.line && <>{lineLink(problem.line)}: </>}
            {problem.message}
          </Text>
        ))}
        {problems.length > PROBLEMS_IN_VIEW && (
          <Text size="sm" c="dimmed">
            The other {problems.length - PROBLEMS_IN_VIEW} are marked in the text.
          </Text>
        )}
        <Amend digest={file.digest} contents={contents} onAmended={onAmended} />
        {line && <SourceText key={line} digest={file.digest} contents={contents} line={line} />}
        {workloads.length > 0 && (
          <details open={items.length === 0}>
            <summary>{counted(workloads.length, "job")} to save as workloads</summary>
            <Stack gap="sm" mt="xs">
              {workloads.map((pasted, index) => (
                // biome-ignore lint/suspicious/noArrayIndexKey: one line can hold several jobs of one name
                <PastedJob key={index} pasted={pasted} lineLink={lineLink} />
              ))}
            </Stack>
          </details>
        )}
      </Stack>
    </Section>
  );
}

function PastedJob({
  pasted,
  lineLink,
}: {
  pasted: Contents["workloads"][number];
  lineLink: (line: number) => React.ReactNode;
}) {
  const { workload, notes, shares_file_with } = pasted;
  const saving = useMutation({
    mutationFn: () => unwrap(api.POST("/api/workloads", { body: workload })),
    onSuccess: () => queryClient.invalidateQueries(workloadsQuery),
  });
  return (
    <Group role="group" aria-label={`Job ${workload.name}`} justify="space-between" align="flex-start" wrap="nowrap">
      <div className="wraps">
        <b>{workload.name}</b>: {describeWorkload(workload)}
        <Text size="xs" c="dimmed" component="div">
          {shares_file_with && <div>It used the same file as {shares_file_with}.</div>}
          {notes.map((note) => (
            <div key={`${note.line} ${note.message}`}>
              {lineLink(note.line)}: {note.message}
            </div>
          ))}
        </Text>
        <Failure error={saving.error} />
      </div>
      {saving.data ? (
        <TextLink to="/workloads" search={{ saved: saving.data.id }} style={{ flex: "none" }}>
          Saved
        </TextLink>
      ) : (
        <OnceButton size="xs" variant="default" flex="none" loading={saving.isPending} onClick={() => saving.mutate()}>
          Save as a workload
        </OnceButton>
      )}
    </Group>
  );
}
