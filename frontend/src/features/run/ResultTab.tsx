import { Group, Stack, Text } from "@mantine/core";
import { useLocalStorage } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { isActive } from "../../api/queries";
import { useRole } from "../../api/roles";
import type { Run } from "../../api/types";
import { ButtonLink } from "../../components/Links";
import { Empty, Loaded } from "../../components/Page";
import { Figures } from "../../components/result/Figures";
import { useView } from "../../components/result/view";
import { AddRounds } from "./AddRounds";
import { aboutRun, isSweep, resultQuery } from "./queries";
import { VariantSelect } from "./VariantSelect";

export function ResultTab({ run }: { run: Run }) {
  const [view] = useView();
  // Whoever opens the figures once will want them on the next run too.
  const [isOpen, setOpen] = useLocalStorage({
    key: "figures open",
    defaultValue: false,
    getInitialValueInEffect: false,
  });
  const swept = isSweep(run);
  const variant = swept && run.variants[view.variant ?? -1] ? view.variant : undefined;
  return (
    <Stack>
      {swept && (
        <Group>
          <VariantSelect run={run} all="All variants" />
        </Group>
      )}
      {run.progress.trials_per_batch > 1 && (
        <Text size="sm" c="dimmed">
          Until the run ends, these figures are brought up to date every {run.progress.trials_per_batch} trials.
        </Text>
      )}
      <Loaded query={useQuery(resultQuery(run, variant))}>
        {(result) =>
          result.rows.length + result.syncs.length > 0 ? (
            <Figures
              about={aboutRun(run, variant)}
              result={result}
              fold={[isOpen, setOpen]}
              next={
                <Group gap="xs" align="flex-end">
                  <AddRounds run={run} result={result} />
                  <WinItBack run={run} />
                </Group>
              }
            />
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

function WinItBack({ run }: { run: Run }) {
  const canTune = run.definition?.workloads.length && !run.definition.tuning && !isActive(run.state);
  if (!useRole("operator") || !canTune || !run.has_tunables) return null;
  return (
    <ButtonLink to="/launch" search={{ tune: run.id }} size="xs" variant="default" mt="sm" className="on-screen">
      Win it back: tune this stack
    </ButtonLink>
  );
}
