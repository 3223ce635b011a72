import { useEffect, useRef, useState } from "react";
import { guardDraft, keepDraft, keptDraft } from "./keptDrafts";
import { same } from "./same";

const MOST_UNDOS = 200;
const TYPING_PAUSE_MS = 1000;

export type Draft<T> = {
  value: T;
  /** For code that has waited for something, during which `value` may have gone stale. */
  latest: () => T;
  /** Changes in quick succession with the same `field` undo as one. */
  set: (value: T, field?: string) => void;
  /** Forgets all earlier states, so that Undo cannot bring one back. */
  restart: (value: T) => void;
  undo?: () => void;
  redo?: () => void;
  changed: boolean;
  forget: () => void;
};

type History<T> = { states: T[]; at: number };

/** What the user is editing. It outlives a reload or a visit to another page, until it is forgotten. */
export function useDraft<T>(key: string, saved: T): Draft<T> {
  const [shown, show] = useState((): History<T> => {
    const kept = keptDraft<T>(key);
    return kept ? { states: [saved, kept], at: 1 } : { states: [saved], at: 0 };
  });
  const history = useRef(shown);
  const lastEdit = useRef({ field: "", time: 0 });
  const value = shown.states[shown.at] as T;
  const changed = !same(value, saved);

  useEffect(() => keepDraft(key, changed ? value : undefined), [key, value, changed]);

  const move = (next: History<T>) => {
    history.current = next;
    // The page may have been left, and then no effect runs.
    keepDraft(key, same(next.states[next.at], saved) ? undefined : next.states[next.at]);
    show(next);
  };
  return {
    value,
    changed,
    latest: () => history.current.states[history.current.at] as T,
    set: (next, field = "") => {
      const { states, at } = history.current;
      const typing =
        field !== "" && field === lastEdit.current.field && Date.now() - lastEdit.current.time < TYPING_PAUSE_MS;
      lastEdit.current = { field, time: Date.now() };
      const kept = [...states.slice(0, typing && at > 0 ? at : at + 1), next].slice(-MOST_UNDOS);
      move({ states: kept, at: kept.length - 1 });
    },
    restart: (first) => move({ states: [first], at: 0 }),
    undo: shown.at > 0 ? () => move({ ...shown, at: shown.at - 1 }) : undefined,
    redo: shown.at < shown.states.length - 1 ? () => move({ ...shown, at: shown.at + 1 }) : undefined,
    forget: () => keepDraft(key, undefined),
  };
}

/** For edits that are meant to be saved. */
export function useGuardedDraft<T>(key: string, saved: T): Draft<T> {
  useEffect(() => guardDraft(key), [key]);
  return useDraft(key, saved);
}
