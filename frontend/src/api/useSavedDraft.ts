import { useMutation } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { keepDraft, keptDraft } from "../lib/keptDrafts";
import { same } from "../lib/same";
import { useGuardedDraft } from "../lib/useDraft";

export type Saved<T> = { id: number; version: number; value: T };
export type Conflict = "changed" | "deleted";

type Options<T, Body> = {
  /** Of its draft, by its id. One that has never been saved has none. */
  keyOf: (id?: number) => string;
  id?: number;
  /** As the server last listed it. */
  listed?: Saved<T>;
  blank: T;
  write: (body: Body, over?: Saved<T>) => Promise<Saved<T>>;
  refreshList: () => Promise<unknown>;
  /** Leaves this editor for the one of a newly made entry. */
  open: (id: number) => Promise<unknown>;
};

const LONGEST_NAME = 120;
const baseKey = (key: string) => `${key} base`;

/** A draft of something that other people can save or delete meanwhile. */
export function useSavedDraft<T extends { name: string }, Body extends { name?: string }>(options: Options<T, Body>) {
  const { keyOf, id, listed, blank, write, refreshList, open } = options;
  const key = keyOf(id);
  // The saved version that the edits were made on.
  const [base, setBase] = useState(() => (keptDraft(key) ? keptDraft<Saved<T>>(baseKey(key)) : undefined) ?? listed);
  const draft = useGuardedDraft(key, base?.value ?? blank);
  useEffect(() => keepDraft(baseKey(key), base), [key, base]);

  const saving = useMutation({
    mutationFn: async ({ body, asNew }: { body: Body; asNew?: boolean; leaving?: boolean }) => {
      const sent = draft.latest();
      const saved = await write(body, asNew ? undefined : base).finally(refreshList);
      const value = same(draft.latest(), sent) ? saved.value : draft.latest();
      return { saved, value };
    },
    onSuccess: async ({ saved, value }, { leaving }) => {
      if (saved.id === id) {
        setBase(saved);
        return draft.set(value);
      }
      keepDraft(keyOf(saved.id), same(value, saved.value) ? undefined : value);
      keepDraft(baseKey(keyOf(saved.id)), saved);
      draft.forget();
      if (!leaving) await open(saved.id);
    },
  });

  const newer = listed && !saving.isPending && listed.version > (base?.version ?? 0) ? listed : undefined;
  const takeTheirs = () => {
    if (!newer) return;
    setBase(newer);
    // An earlier state would now pass for an edit of their version, and be saved over it with no conflict.
    draft.restart(newer.value);
    saving.reset();
  };
  const hasEdits = draft.changed && !same(draft.value, newer?.value);
  useEffect(() => {
    if (newer && !hasEdits) takeTheirs();
  });

  const conflict: Conflict | undefined = base && !listed ? "deleted" : newer && hasEdits ? "changed" : undefined;
  const keepMine = (body: Body) => {
    const taken = body.name === listed?.value.name;
    const name = taken ? `${body.name?.slice(0, LONGEST_NAME - " (copy)".length)} (copy)` : body.name;
    saving.mutate({ body: { ...body, name }, asNew: true });
  };
  // A refusal that the conflict explains is not shown twice.
  const error = conflict && !saving.variables?.asNew ? null : saving.error;
  return { draft, base, saving, error, conflict, keepMine, takeTheirs };
}
