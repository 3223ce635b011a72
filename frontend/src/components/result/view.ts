import { createContext, useContext } from "react";

/** What a page's URL says about how its figures are shown. */
export type View = {
  tab?: string;
  metric?: string;
  trial?: number;
  from?: number;
  to?: number;
  direction?: string;
  reduce?: string;
  variant?: number;
  x?: number;
  by?: number;
  at?: string;
  p99?: string;
  sync?: number;
  line?: number;
  chart?: string;
};

/** A frozen page is a shared or exported one, which has nothing but its own data to turn to. */
export const ViewContext = createContext<readonly [view: View, show: (changes: View) => void, frozen?: boolean]>([
  {},
  () => {},
]);

export const useView = () => useContext(ViewContext);
