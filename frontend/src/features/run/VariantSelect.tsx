import { NativeSelect } from "@mantine/core";
import type { Run } from "../../api/types";
import { useView } from "../../components/result/view";

/** With `all`, that is the first choice, and stands for no single variant. */
export function VariantSelect({ run, all }: { run: Run; all?: string }) {
  const [view, show] = useView();
  const choices = run.variants.map(({ label }, index) => ({ value: String(index), label }));
  return (
    <NativeSelect
      size="xs"
      aria-label="Variant"
      maw="100%"
      data={
        all
          ? [
              { value: "", label: all },
              { group: "One variant, layer by layer", items: choices },
            ]
          : choices
      }
      value={view.variant ?? (all ? "" : 0)}
      onChange={({ target }) => show({ variant: target.value ? Number(target.value) : undefined })}
    />
  );
}
