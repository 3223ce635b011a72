import { Anchor, NativeSelect, SimpleGrid, Text } from "@mantine/core";
import { skipToken, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, unwrap } from "../../api/client";
import type { Fields, Schemas } from "../../api/types";
import { Failure } from "../../components/Page";

type Props = { efficiencies: Schemas["Efficiency"][]; onTake: (figures: Fields) => void };

export function FromRun({ efficiencies, onTake }: Props) {
  const [runId, setRunId] = useState(0);
  const [taken, setTaken] = useState("");
  const runs = useQuery({
    queryKey: ["runs", "for sizing"],
    queryFn: () => unwrap(api.GET("/api/runs", { params: { query: { limit: 200 } } })),
  });
  const volumes = useQuery({
    queryKey: ["run", runId, "volumes"],
    queryFn: runId
      ? () => unwrap(api.GET("/api/runs/{run_id}/volumes", { params: { path: { run_id: runId } } }))
      : skipToken,
  });
  const ended = runs.data?.runs.filter((run) => run.ended_at) ?? [];
  if (ended.length === 0 && efficiencies.length === 0) return null;
  return (
    <>
      <SimpleGrid cols={2} spacing="sm">
        <NativeSelect
          label="Or take them from a run"
          data={[
            { value: "0", label: "Choose a run" },
            ...ended.map(({ id, name, emulated }) => ({
              value: String(id),
              label: `${id}: ${name}${emulated ? " (emulated)" : ""}`,
            })),
          ]}
          value={runId}
          error={volumes.data?.length === 0 && "It has no valid trial of one bottom device by itself."}
          onChange={({ target }) => {
            setRunId(Number(target.value));
            setTaken("");
          }}
        />
        <NativeSelect
          label="Device and workload"
          disabled={!volumes.data?.length}
          data={[{ value: "", label: "Choose one" }, ...(volumes.data ?? []).map((each) => each.title)]}
          value={taken}
          onChange={({ target }) => {
            setTaken(target.value);
            onTake(volumes.data?.find((each) => each.title === target.value) ?? {});
          }}
        />
      </SimpleGrid>
      <Failure error={volumes.error} />
      {efficiencies.length > 0 && (
        <Text size="xs" c="dimmed">
          Measured efficiency:{" "}
          {efficiencies.map((each) => `${each.layout} ${each.percent}% (run ${each.run_id})`).join(", ")}.{" "}
          <Anchor component="button" inherit underline="always" onClick={() => onTake({ efficiencies: null })}>
            Use the ideal instead
          </Anchor>
        </Text>
      )}
    </>
  );
}
