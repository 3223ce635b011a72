import { useLayoutEffect, useState } from "react";
import { keepDraft, keptDraft } from "../../lib/keptDrafts";
import { partsText } from "../../lib/runLists";

type Words = { title: string; conclusion: string };

const NONE: Words = { title: "", conclusion: "" };

const keep = (key: string, words: Words) => keepDraft(key, words.title || words.conclusion ? words : undefined);

/** The author's words follow a change of parts, unless the new parts have words of their own. Then both are kept. */
export function useWords(parts: number[][]): [Words, (change: Partial<Words>) => void] {
  const key = `write-up of ${partsText(parts)}`;
  const [shown, show] = useState(() => ({ key, words: keptDraft<Words>(key) ?? NONE }));
  useLayoutEffect(() => {
    if (shown.key === key || parts.length === 0) return;
    const own = keptDraft<Words>(key);
    if (!own) {
      keep(key, shown.words);
      keep(shown.key, NONE);
    }
    show({ key, words: own ?? shown.words });
  }, [key, shown, parts.length]);
  const edit = (change: Partial<Words>) => {
    const words = { ...shown.words, ...change };
    keep(key, words);
    show({ key, words });
  };
  return [shown.words, edit];
}
