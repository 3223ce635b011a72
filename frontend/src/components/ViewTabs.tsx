import { Tabs } from "@mantine/core";
import type { ReactNode } from "react";
import type { Result } from "../api/types";
import { useView } from "./result/view";

export type Tab = { value: string; label: string; panel: ReactNode };

/** The tab in view is part of the URL, unless it is the one that shows `first`. */
export function ViewTabs({ tabs, first }: { tabs: Tab[]; first: string }) {
  const [view, show] = useView();
  return (
    <Tabs
      keepMounted={false}
      value={tabs.find((tab) => tab.value === view.tab)?.value ?? first}
      onChange={(tab) => show({ tab: tab === first ? undefined : (tab ?? undefined) })}
    >
      <Tabs.List mb="md" className="on-screen">
        {tabs.map(({ value, label }) => (
          <Tabs.Tab key={value} value={value}>
            {label}
          </Tabs.Tab>
        ))}
      </Tabs.List>
      {tabs.map(({ value, panel }) => (
        <Tabs.Panel key={value} value={value}>
          {panel}
        </Tabs.Panel>
      ))}
    </Tabs>
  );
}

/** A pasted diagnosis leads, unless the text also compares something. */
export const firstTabOf = (result?: Result) =>
  result?.diagnoses.length && result.changes.length === 0 ? "diagnosis" : "result";
