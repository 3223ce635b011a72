import { expect, test } from "vitest";
import { groupFindings } from "./groupFindings";

const finding = (text, tone = "neutral") => ({ text, tone, workload: text[0] });
const texts = (findings) => findings.map(({ text }) => text).join(" ");

test("the leading workload comes first, and an invalid trial is never folded", () => {
  const ranked = ["w1", "r1", "w2", "w3", "w4", "w5", "w6"].map((text) => finding(text));
  const groups = groupFindings([...ranked, finding("w7", "invalid")]);
  expect(groups.map(({ shown, folded }) => [texts(shown), texts(folded)])).toEqual([
    ["w2 w3 w7", "w4 w5 w6"],
    ["r1", ""],
  ]);
});

test("what is still open folds away only beside an answer", () => {
  const open = { ...finding("w2"), code: "too-little-evidence" };
  expect(texts(groupFindings([finding("w1", "worse"), open])[0].folded)).toBe("w2");
  expect(texts(groupFindings([finding("w1"), open])[0].shown)).toBe("w2");
});
