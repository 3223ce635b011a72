import { Checkbox, NativeSelect, SimpleGrid, Stack, TextInput } from "@mantine/core";
import { TextLink } from "../../components/Links";
import { draftTitle, type Kinds, kindOf } from "../../components/layerNodes";
import { MoreSettings } from "../../components/MoreSettings";
import { Section } from "../../components/Page";
import { Choices } from "../../components/SchemaForm";
import { messageAt, type Problem } from "../../lib/problems";
import { allLayers, type RunDraft, type Update } from "./draft";

type Props = { draft: RunDraft; update: Update; problems: Problem[]; kinds: Kinds };

const ADVANCED = ["precision", "threshold_percent", "keep_stack_up", "precondition", "steady_state", "tail"];
const THROUGH = [
  { value: "raw", label: "Raw devices" },
  { value: "ext4", label: "A scratch ext4" },
  { value: "xfs", label: "A scratch XFS" },
  { value: "btrfs", label: "A scratch Btrfs" },
];

export function Method({ draft, update, problems, kinds }: Props) {
  const layers = allLayers(draft);
  const measurable = layers.filter((layer) => kindOf(layer, kinds).measurable);
  const byDefault = draft.contention ? [] : measurable;
  const { precision } = draft;
  const toggle = (key: string, byDefault = false) => ({
    checked: Boolean(draft[key] ?? byDefault),
    error: messageAt(problems, key),
    onChange: (event: { target: { checked: boolean } }) => update({ [key]: event.target.checked }),
  });
  const typed = (key: string, byDefault?: number) => ({
    value: String(draft[key] ?? byDefault),
    error: messageAt(problems, key),
    onChange: (event: { target: { value: string } }) => update({ [key]: event.target.value }),
  });
  const optional = (key: string) => ({
    ...typed(key),
    value: String(draft[key] ?? ""),
    onChange: (event: { target: { value: string } }) => update({ [key]: event.target.value || null }),
  });
  const hasOwnEnd = Boolean(draft.search_load || draft.sync || precision);
  const precise = (key: string) => ({
    value: String(precision?.[key]),
    error: messageAt(problems, "precision", key),
    onChange: (event: { target: { value: string } }) =>
      update({ precision: { ...precision, [key]: event.target.value } }),
  });
  return (
    <Section
      title="Method"
      actions={
        <TextLink to="/manual/$page" params={{ page: "method" }}>
          How it measures
        </TextLink>
      }
    >
      <Stack gap="sm">
        {!draft.sync && !draft.layouts && (
          <Choices
            label="Layers to measure"
            description={
              draft.contention
                ? "Each alone, before the loads run together."
                : draft.sweep
                  ? "Variants are compared at the top one."
                  : undefined
            }
            error={messageAt(problems, "measure")}
            choices={measurable.map((layer) => ({ value: layer.id, label: draftTitle(layer, layers, kinds) }))}
            value={draft.measure ?? byDefault.map((layer) => layer.id)}
            onChange={(ids) => update({ measure: ids.length === byDefault.length ? null : ids })}
          />
        )}
        <SimpleGrid cols={{ base: 1, sm: 2 }} spacing="sm">
          <NativeSelect
            label="Measure through"
            description="What fio reads and writes."
            data={THROUGH}
            {...typed("through")}
          />
          <TextInput
            label="Rounds"
            description={
              draft.search_load
                ? "For each of the two loads between which the search ends."
                : "Each rebuilds and measures the whole stack."
            }
            placeholder={hasOwnEnd ? "5" : "Until it is settled"}
            inputMode="numeric"
            {...optional("rounds")}
          />
          {(draft.budget_s || (!draft.rounds && !hasOwnEnd)) && (
            <TextInput
              label="Time budget"
              description="It stops sooner once every comparison has a verdict."
              placeholder="Eight times its first round"
              {...optional("budget_s")}
            />
          )}
        </SimpleGrid>
        <MoreSettings hasProblem={ADVANCED.some((key) => messageAt(problems, key))}>
          <Stack gap="sm">
            <Checkbox
              label="Add rounds until the intervals are tight"
              checked={Boolean(precision)}
              error={problems.find(({ path }) => path.join() === "precision")?.message}
              onChange={({ target }) =>
                update({ precision: target.checked ? { within_percent: 3, budget_minutes: 60 } : null })
              }
            />
            {precision && (
              <SimpleGrid cols={2} spacing="sm" ml={32}>
                <TextInput label="To within (± %)" inputMode="decimal" {...precise("within_percent")} />
                <TextInput label="Or for at most (minutes)" inputMode="decimal" {...precise("budget_minutes")} />
              </SimpleGrid>
            )}
            <Checkbox
              label="Precondition"
              description="First writes the bottom devices from end to end, twice."
              {...toggle("precondition")}
            />
            <Checkbox
              label="Reach steady state"
              description="First repeats each workload on the bottom layer until it passes SNIA's test."
              {...toggle("steady_state")}
            />
            <Checkbox
              label="Fill the region first"
              description="Without it, reads of unwritten space never reach a device."
              {...toggle("fill", true)}
            />
            <Checkbox
              label="Trace each layer's p99"
              description="Times every request at every device, which takes CPU time. The host must allow it."
              {...toggle("tail")}
            />
            <Checkbox
              label="Keep the stack up"
              description="The last stack, or a sweep's best, stands until you release it, and holds the host."
              {...toggle("keep_stack_up")}
            />
            <TextInput
              label="Smallest change that matters (%)"
              inputMode="decimal"
              maw={260}
              {...typed("threshold_percent", 3)}
            />
          </Stack>
        </MoreSettings>
      </Stack>
    </Section>
  );
}
