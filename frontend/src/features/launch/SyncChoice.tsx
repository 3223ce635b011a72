import { Checkbox, Stack } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { formsQuery } from "../../api/queries";
import type { Fields } from "../../api/types";
import { type Kinds, kindOf } from "../../components/layerNodes";
import { Section } from "../../components/Page";
import { SchemaForm } from "../../components/SchemaForm";
import { type Problem, under } from "../../lib/problems";
import type { RunDraft, Update } from "./draft";

type Props = { draft: RunDraft; update: Update; problems: Problem[]; kinds: Kinds; understood?: Fields | null };

export function SyncChoice({ draft: { topology, sync }, update, problems, kinds, understood }: Props) {
  const schema = useQuery(formsQuery).data?.sync;
  const top = topology.layers.findLast(({ id }) => !topology.layers.some((each) => each.on.includes(id)));
  const syncs =
    top && top.level !== "raid0" && "wait_for_sync" in Object(kindOf(top, kinds).settings_schema.properties);
  if (!syncs && !sync) return null;
  const own = under(problems, "sync");
  return (
    <Section title="Sync">
      <Stack gap="sm">
        <Checkbox
          label="Measure the first sync itself"
          description="Its caps are among the layer's settings, and can be changed while it runs."
          checked={Boolean(sync)}
          error={own.find(({ path }) => path.length === 0)?.message}
          onChange={({ target }) => update({ sync: target.checked ? {} : null })}
        />
        {sync && schema && (
          <SchemaForm
            schema={schema}
            columns={3}
            omit={top?.kind === "mirror" || sync.split ? [] : ["split"]}
            value={sync}
            understood={understood}
            problems={own}
            onChange={(key, value) => update({ sync: { ...sync, [key]: value } })}
          />
        )}
      </Stack>
    </Section>
  );
}
