import { Stack } from "@mantine/core";
import { useDebouncedCallback } from "@mantine/hooks";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { problemsOf } from "../../api/client";
import { fillTemplate, formsQuery } from "../../api/queries";
import type { Fields } from "../../api/types";
import { Failure, Section } from "../../components/Page";
import { SchemaForm } from "../../components/SchemaForm";
import { messageAt } from "../../lib/problems";
import { useDraft } from "../../lib/useDraft";
import { type RunDraft, scaleOf, type Update } from "./draft";
import { LayoutChoice } from "./LayoutChoice";
import { rescaled } from "./rescale";

type Props = {
  name: string;
  draftKey: string;
  defaults: Fields;
  /** The template with its defaults. */
  original: RunDraft;
  draft: RunDraft;
  update: Update;
  /** Told the workloads' scale, or null while the draft does not yet follow the parameters. */
  onScale: (scale: Fields | null) => void;
};

export function TemplateParameters({ name, draftKey, defaults, original, draft, update, onScale }: Props) {
  const schema = useQuery(formsQuery).data?.template;
  const parameters = useDraft(`${draftKey} parameters`, { typed: defaults, filled: original, isPending: false });
  const value = parameters.value.typed;
  const filling = useMutation({
    // For another host, a template may draw another stack.
    mutationFn: (typed: Fields) => fillTemplate(name, original.host ?? undefined, typed),
    onSuccess: ({ definition }, typed) => {
      if (typed !== parameters.latest().typed) return;
      update(rescaled(draft, parameters.latest().filled, definition));
      parameters.set({ typed, filled: definition, isPending: false });
      onScale(scaleOf(definition.workloads));
    },
  });
  const refill = useDebouncedCallback(filling.mutate, 300);
  // After a reload, what was typed last may never have been valid.
  const [typedAtFirst] = useState(() => (parameters.value.isPending ? value : undefined));
  useEffect(() => typedAtFirst && filling.mutate(typedAtFirst), [typedAtFirst, filling.mutate]);
  const problems = problemsOf(filling.error);
  const change = (key: string, typed: unknown) => {
    const next = { ...value, [key]: typed };
    parameters.set({ ...parameters.latest(), typed: next, isPending: true });
    onScale(null);
    refill(next);
  };
  return (
    <Section
      title={
        "layouts" in defaults ? "Layouts and scale" : "iops" in defaults ? "What you paid for, and scale" : "Scale"
      }
      lead="It applies to the stack, the template's workloads and presets that you add. Your own workloads keep theirs."
    >
      {"layouts" in defaults && (
        <Stack gap="sm" mb="sm">
          <LayoutChoice
            value={String(value.layouts)}
            error={messageAt(problems, "layouts")}
            // An empty parameter would stand for the template's own layouts.
            onChange={(names) => change("layouts", names || ", ")}
          />
        </Stack>
      )}
      {schema && (
        <SchemaForm
          schema={schema}
          only={Object.keys(defaults).filter((key) => key !== "layouts")}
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
