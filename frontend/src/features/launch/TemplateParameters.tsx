import { useDebouncedCallback } from "@mantine/hooks";
import { useMutation, useQuery } from "@tanstack/react-query";
import { problemsOf } from "../../api/client";
import { fillTemplate, formsQuery } from "../../api/queries";
import type { Fields } from "../../api/types";
import { Failure, Section } from "../../components/Page";
import { SchemaForm } from "../../components/SchemaForm";
import { useDraft } from "../../lib/useDraft";
import { type RunDraft, scaleOf, type Update } from "./draft";

type Props = {
  name: string;
  draftKey: string;
  defaults: Fields;
  draft: RunDraft;
  update: Update;
  /** Told the workloads' scale, or null while the draft does not yet follow the parameters. */
  onScale: (scale: Fields | null) => void;
};

export function TemplateParameters({ name, draftKey, defaults, draft, update, onScale }: Props) {
  const schema = useQuery(formsQuery).data?.template;
  const { value, set } = useDraft(`${draftKey} parameters`, defaults);
  const filling = useMutation({
    mutationFn: (typed: Fields) => fillTemplate(name, draft.host ?? undefined, typed),
    onSuccess: ({ definition: { topology, workloads, sync } }, typed) => {
      if (typed !== value) return;
      const scale = scaleOf(workloads);
      update({ topology, sync, workloads: draft.workloads.map((each) => ({ ...each, ...scale })) });
      onScale(scale);
    },
  });
  const refill = useDebouncedCallback(filling.mutate, 300);
  const problems = problemsOf(filling.error);
  const change = (key: string, typed: unknown) => {
    const next = { ...value, [key]: typed };
    set(next);
    onScale(null);
    refill(next);
  };
  return (
    <Section title="Scale" lead="A change here makes the stack anew, and applies to every workload below.">
      {schema && (
        <SchemaForm
          schema={schema}
          only={Object.keys(defaults)}
          columns={3}
          value={value}
          understood={filling.data?.parameters}
          problems={problems}
          onChange={change}
        />
      )}
      {!problems.some(({ path }) => String(path[0]) in defaults) && <Failure error={filling.error} />}
    </Section>
  );
}
