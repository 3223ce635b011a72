import { useDebouncedCallback } from "@mantine/hooks";
import { useMutation, useQuery } from "@tanstack/react-query";
import { problemsOf } from "../../api/client";
import { fillTemplate, formsQuery } from "../../api/queries";
import type { Fields } from "../../api/types";
import { Failure, Section } from "../../components/Page";
import { SchemaForm } from "../../components/SchemaForm";
import { useDraft } from "../../lib/useDraft";
import type { RunDraft, Update } from "./draft";

type Props = {
  name: string;
  draftKey: string;
  defaults: Fields;
  draft: RunDraft;
  update: Update;
  /** Told whether the draft follows the parameters as they now stand. */
  onSettled: (settled: boolean) => void;
};

export function TemplateParameters({ name, draftKey, defaults, draft, update, onSettled }: Props) {
  const schema = useQuery(formsQuery).data?.template;
  const { value, set } = useDraft(`${draftKey} parameters`, defaults);
  const filling = useMutation({
    mutationFn: (typed: Fields) => fillTemplate(name, draft.host ?? undefined, typed),
    onSuccess: ({ definition: { topology, workloads, sync } }, typed) => {
      if (typed !== value) return;
      update({ topology, workloads, sync });
      onSettled(true);
    },
  });
  const refill = useDebouncedCallback(filling.mutate, 300);
  const problems = problemsOf(filling.error);
  const change = (key: string, typed: unknown) => {
    const next = { ...value, [key]: typed };
    set(next);
    onSettled(false);
    refill(next);
  };
  return (
    <Section title="Scale" lead="A change here makes the stack and the workloads below anew.">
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
