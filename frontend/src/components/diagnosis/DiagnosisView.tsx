import { Card, SimpleGrid, Stack, Text, Title } from "@mantine/core";
import { type ReactNode, useMemo, useState } from "react";
import type { Diagnosis, Schemas } from "../../api/types";
import { Section } from "../Page";
import { Cause } from "./Cause";
import { DeviceGraph } from "./DeviceGraph";
import { LayerTable } from "./LayerTable";
import { OverTime } from "./OverTime";
import { ShareBars } from "./ShareBars";
import { bandsOf, TITLES } from "./shares";
import { WaitTable } from "./WaitTable";

type Finding = Schemas["Finding"];

/** `afterRemedy` follows each change that it suggests. */
export function DiagnosisView({ diagnosis, afterRemedy }: { diagnosis: Diagnosis; afterRemedy?: ReactNode }) {
  const [selected, select] = useState<string>();
  const inGroup = (name: Finding["group"]) => diagnosis.findings.filter(({ group }) => group === name);
  const { causes, waits } = diagnosis;
  const lesser = inGroup("cause").filter(({ text }) => causes.every((cause) => cause.text !== text));
  const bands = useMemo(() => bandsOf(diagnosis), [diagnosis]);
  const timed = diagnosis.directions.filter((direction) => diagnosis.waterfalls[direction]?.length);
  const changing = timed.filter((direction) => (diagnosis.over_time[direction]?.length ?? 0) > 1);
  const columns = { base: 1, md: Math.max(1, timed.length) };
  return (
    <Stack>
      <Card component="section" aria-label="Findings">
        <Stack gap="xs">
          {(diagnosis.caption || diagnosis.period) && (
            <Text size="sm" c="dimmed" className="wraps">
              {[diagnosis.caption, diagnosis.period && `From ${diagnosis.period}`].filter(Boolean).join(" · ")}
            </Text>
          )}
          {causes.map((finding, place) => (
            <Cause key={finding.text} finding={finding} leads={place === 0} afterRemedy={afterRemedy} />
          ))}
          {inGroup("answer").map(({ text }) => (
            <Text
              key={text}
              {...(causes.length ? { size: "sm" } : { size: "lg", fw: 600, c: "bright" })}
              className="wraps"
            >
              {text}
            </Text>
          ))}
        </Stack>
      </Card>
      {waits.length > 0 && (
        <Section title="Who waits for what" lead="The mean number of threads that were blocked in the kernel.">
          <WaitTable waits={waits} />
        </Section>
      )}
      {timed.length > 0 && (
        <Section
          title="Where the time goes"
          lead={`Each layer's share of the await at the top, over ${diagnosis.span}.${changing.length ? " Click a chart to have a moment explained." : ""}`}
        >
          <SimpleGrid cols={columns} spacing="xl">
            {timed.map((direction) => (
              <div key={direction}>
                <Title order={3}>{TITLES[direction]}</Title>
                <ShareBars diagnosis={diagnosis} direction={direction} bands={bands} />
              </div>
            ))}
          </SimpleGrid>
          {changing.length > 0 && (
            <SimpleGrid cols={columns} spacing="xl" mt="lg">
              {timed.map((direction) => (
                <div key={direction}>
                  {changing.includes(direction) && (
                    <OverTime direction={direction} diagnosis={diagnosis} bands={bands} />
                  )}
                </div>
              ))}
            </SimpleGrid>
          )}
        </Section>
      )}
      <Section title="Each layer" lead={diagnosis.table.legend}>
        <LayerTable diagnosis={diagnosis} />
      </Section>
      {lesser.length > 0 && (
        <Section title="Also found">
          <Stack gap="xs">
            {lesser.map((finding) => (
              <Cause key={finding.text} finding={finding} afterRemedy={afterRemedy} />
            ))}
          </Stack>
        </Section>
      )}
      <Notes title="Also seen" findings={inGroup("context")} />
      <Notes title="Settings worth a look" lead="What they cost was not measured." findings={inGroup("setting")} />
      <Section title="The stack">
        <DeviceGraph devices={diagnosis.layers} selected={selected ?? diagnosis.layers[0]?.id} onSelect={select} />
      </Section>
    </Stack>
  );
}

function Notes({ title, lead, findings }: { title: string; lead?: string; findings: Finding[] }) {
  if (findings.length === 0) return null;
  return (
    <Section title={title} lead={lead}>
      <ul className="plain-list wraps">
        {findings.map(({ text }) => (
          <li key={text}>{text}</li>
        ))}
      </ul>
    </Section>
  );
}

/** Those of an import, one below the other. */
export function Diagnoses({ diagnoses }: { diagnoses: Diagnosis[] }) {
  return (
    <Stack gap="xl">
      {diagnoses.map((diagnosis, place) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: two files can have a table on the same lines
        <DiagnosisView key={place} diagnosis={diagnosis} />
      ))}
    </Stack>
  );
}
