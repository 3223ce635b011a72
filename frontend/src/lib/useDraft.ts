import { useEffect, useRef, useState } from "react";

const MOST_UNDOS = 200;
const TYPING_PAUSE_MS = 1000;

export type Draft<T> = {
  value: T;
  /** Changes in quick succession with the same `field` undo as one. */
  set: (value: T, field?: string) => void;
  undo?: () => void;
  redo?: () => void;
  changed: boolean;
  forget: () => void;
};

/** What the user is editing. It outlives a reload or a visit to another page, until it is forgotten. */
export function useDraft<T>(key: string, saved: T): Draft<T> {
  const [{ states, at }, setHistory] = useState(() => {
    const kept = sessionStorage.getItem(key);
    return kept ? { states: [saved, JSON.parse(kept) as T], at: 1 } : { states: [saved], at: 0 };
  });
  const lastEdit = useRef({ field: "", time: 0 });
  const value = states[at] as T;
  const text = JSON.stringify(value);
  const changed = text !== JSON.stringify(saved);

  useEffect(() => (changed ? sessionStorage.setItem(key, text) : sessionStorage.removeItem(key)), [key, text, changed]);

  return {
    value,
    changed,
    set: (next, field = "") => {
      const typing =
        field !== "" && field === lastEdit.current.field && Date.now() - lastEdit.current.time < TYPING_PAUSE_MS;
      lastEdit.current = { field, time: Date.now() };
      const kept = [...states.slice(0, typing && at > 0 ? at : at + 1), next].slice(-MOST_UNDOS);
      setHistory({ states: kept, at: kept.length - 1 });
    },
    undo: at > 0 ? () => setHistory({ states, at: at - 1 }) : undefined,
    redo: at < states.length - 1 ? () => setHistory({ states, at: at + 1 }) : undefined,
    forget: () => sessionStorage.removeItem(key),
  };
}
