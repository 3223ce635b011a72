import { Button, Stack } from "@mantine/core";
import { queryOptions, useQuery } from "@tanstack/react-query";
import { api, unwrap } from "../../api/client";
import type { Run, Schemas, TrialResult } from "../../api/types";
import { Loaded, Section } from "../../components/Page";
import { SourceText } from "../../components/SourceText";

type Imported = Schemas["ImportView"];

export const importQuery = ({ id, imported }: Run) =>
  queryOptions({
    queryKey: ["run", id, "import"],
    queryFn: () =>
      unwrap(api.GET("/api/runs/{run_id}/import", { params: { path: { run_id: id } } })) as Promise<Imported>,
    enabled: imported,
  });

export const itemsOf = (imported?: Imported) =>
  imported?.files.flatMap((file) => file.contents.items.map((item) => ({ ...item, file }))) ?? [];

export function OriginalTab({ run }: { run: Run }) {
  return (
    <Loaded query={useQuery(importQuery(run))}>
      {({ files }) => (
        <Stack>
          {files.map((file) => (
            <Section
              key={file.digest}
              title={file.name}
              actions={
                <Button
                  size="xs"
                  variant="default"
                  component="a"
                  href={`/api/uploads/${file.digest}`}
                  download={file.name}
                >
                  Download
                </Button>
              }
            >
              <SourceText {...file} />
            </Section>
          ))}
        </Stack>
      )}
    </Loaded>
  );
}

export function ImportedEvidence({ run, trial }: { run: Run; trial: TrialResult }) {
  const item = itemsOf(useQuery(importQuery(run)).data)[trial.step];
  return item && <SourceText key={trial.step} {...item.file} line={item.first_line} />;
}
