import { Group, Stack } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { isActive } from "../../api/queries";
import type { Run } from "../../api/types";
import { Empty, Loaded } from "../../components/Page";
import { Figures } from "../../components/result/Figures";
import { useView } from "../../components/result/view";
import { aboutRun, resultQuery } from "./queries";
import { VariantSelect } from "./VariantSelect";

export function ResultTab({ run }: { run: Run }) {
  const [view] = useView();
  const swept = run.variants.length > 1;
  const variant = swept && run.variants[view.variant ?? -1] ? view.variant : undefined;
  return (
    <Stack>
      {swept && (
        <Group>
          <VariantSelect run={run} all="All variants" />
        </Group>
      )}
      <Loaded query={useQuery(resultQuery(run, variant))}>
        {(result) =>
          result.rows.length + result.syncs.length > 0 ? (
            <Figures about={aboutRun(run, variant)} result={result} />
          ) : (
            <Empty title="No trial has finished">
              {run.imported
                ? "Nothing in its text was assigned to a layer or variant."
                : isActive(run.state)
                  ? "Figures show here as each trial ends."
                  : "The run ended before its first trial. Its steps and log say why."}
            </Empty>
          )
        }
      </Loaded>
    </Stack>
  );
}
