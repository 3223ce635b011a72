import { createRootRoute, createRoute, createRouter, lazyRouteComponent, redirect } from "@tanstack/react-router";
import { queryClient } from "../api/client";
import { Empty } from "../components/Page";
import { SignInPage } from "../features/account/SignInPage";
import { comparisonQuery, requestOf } from "../features/compare/queries";
import { RunsPage } from "../features/runs/RunsPage";
import { Shell } from "./Shell";

type Types = { text: string; number: number; list: unknown[] };
type Kinds = Record<string, keyof Types>;
type Search<K extends Kinds> = { [Key in keyof K]?: Types[K[Key]] };

/** Drops what is not of its kind, so that a mangled link still opens. */
function search<K extends Kinds>(kinds: K) {
  return (raw: Record<string, unknown>) =>
    Object.fromEntries(
      Object.entries(kinds).map(([key, kind]) => {
        const value = raw[key];
        if (kind === "number") return [key, Number.isSafeInteger(value) ? value : undefined];
        if (kind === "list") return [key, Array.isArray(value) ? value : undefined];
        return [key, value === undefined ? undefined : String(value)];
      }),
    ) as Search<K>;
}

const root = createRootRoute({
  component: Shell,
  notFoundComponent: () => <Empty title="There is no such page">Use the links at the top to find your way back.</Empty>,
});
const getParentRoute = () => root;

const routeTree = root.addChildren([
  createRoute({
    getParentRoute,
    path: "/",
    component: RunsPage,
    validateSearch: search({
      text: "text",
      host: "text",
      topology: "text",
      kind: "text",
      workload: "text",
      tag: "text",
      author: "text",
      state: "text",
      since: "text",
      until: "text",
      sort: "text",
      page: "number",
      picked: "text",
    }),
  }),
  createRoute({
    getParentRoute,
    path: "/import",
    component: lazyRouteComponent(() => import("../features/import/ImportPage"), "ImportPage"),
  }),
  createRoute({
    getParentRoute,
    path: "/compare",
    component: lazyRouteComponent(() => import("../features/compare/ComparePage"), "ComparePage"),
    validateSearch: search({ runs: "text", base: "number", metric: "text", line: "number", pairs: "list" }),
    // The server works on it while the page's scripts load.
    beforeLoad: ({ search, cause }) => {
      const query = comparisonQuery(requestOf(search));
      if (cause === "enter" && query.enabled) void queryClient.prefetchQuery(query);
    },
  }),
  createRoute({
    getParentRoute,
    path: "/runs/$runId/trend",
    component: lazyRouteComponent(() => import("../features/trend/TrendPage"), "TrendPage"),
  }),
  createRoute({
    getParentRoute,
    path: "/write-up",
    component: lazyRouteComponent(() => import("../features/writeup/WriteUpPage"), "WriteUpPage"),
    validateSearch: search({ parts: "text" }),
  }),
  createRoute({ getParentRoute, path: "/sign-in", component: SignInPage }),
  createRoute({
    getParentRoute,
    path: "/account",
    component: lazyRouteComponent(() => import("../features/account/AccountPage"), "AccountPage"),
  }),
  createRoute({
    getParentRoute,
    path: "/team",
    component: lazyRouteComponent(() => import("../features/account/TeamPage"), "TeamPage"),
  }),
  createRoute({
    getParentRoute,
    path: "/hosts",
    component: lazyRouteComponent(() => import("../features/hosts/HostsPage"), "HostsPage"),
    validateSearch: search({ text: "text", label: "text", state: "text", page: "number" }),
  }),
  createRoute({
    getParentRoute,
    path: "/schedules",
    component: lazyRouteComponent(() => import("../features/fleet/SchedulesPage"), "SchedulesPage"),
  }),
  createRoute({
    getParentRoute,
    path: "/groups/$groupRunId",
    component: lazyRouteComponent(() => import("../features/fleet/GroupPage"), "GroupPage"),
  }),
  createRoute({
    getParentRoute,
    path: "/hosts/$hostId",
    component: lazyRouteComponent(() => import("../features/hosts/HostPage"), "HostPage"),
    validateSearch: search({ hours: "number" }),
  }),
  createRoute({
    getParentRoute,
    path: "/incidents/$incidentId",
    component: lazyRouteComponent(() => import("../features/hosts/IncidentPage"), "IncidentPage"),
  }),
  createRoute({
    getParentRoute,
    path: "/topologies",
    component: lazyRouteComponent(() => import("../features/topologies/TopologiesPage"), "TopologiesPage"),
  }),
  createRoute({
    getParentRoute,
    path: "/topologies/$topologyId",
    component: lazyRouteComponent(() => import("../features/topologies/EditorPage"), "EditorPage"),
    validateSearch: search({ copy: "number" }),
  }),
  createRoute({
    getParentRoute,
    path: "/workloads",
    component: lazyRouteComponent(() => import("../features/workloads/WorkloadsPage"), "WorkloadsPage"),
    validateSearch: search({ saved: "number", preset: "text" }),
  }),
  createRoute({
    getParentRoute,
    path: "/sizing",
    component: lazyRouteComponent(() => import("../features/sizing/SizingPage"), "SizingPage"),
    // Its keys are the fields of the server's form.
    validateSearch: (raw: Record<string, unknown>) => raw,
  }),
  createRoute({
    getParentRoute,
    path: "/diagnose",
    component: lazyRouteComponent(() => import("../features/diagnose/DiagnosePage"), "DiagnosePage"),
    validateSearch: search({ host: "text", path: "text" }),
  }),
  createRoute({
    getParentRoute,
    path: "/launch",
    component: lazyRouteComponent(() => import("../features/launch/LaunchPage"), "LaunchPage"),
    validateSearch: search({
      template: "text",
      topology: "number",
      workload: "number",
      run: "number",
      tune: "number",
      schedule: "number",
      host: "text",
    }),
  }),
  createRoute({
    getParentRoute,
    path: "/runs/$runId",
    component: lazyRouteComponent(() => import("../features/run/RunPage"), "RunPage"),
    validateSearch: search({
      tab: "text",
      metric: "text",
      trial: "number",
      from: "number",
      to: "number",
      direction: "text",
      reduce: "text",
      variant: "number",
      x: "number",
      by: "number",
      at: "text",
      p99: "text",
      sync: "number",
      chart: "text",
    }),
  }),
  createRoute({
    getParentRoute,
    path: "/manual",
    beforeLoad: () => {
      throw redirect({ to: "/manual/$page", params: { page: "diagnosing" }, replace: true });
    },
  }),
  createRoute({
    getParentRoute,
    path: "/manual/$page",
    component: lazyRouteComponent(() => import("../features/manual/ManualPage"), "ManualPage"),
  }),
]);

export const router = createRouter({ routeTree, scrollRestoration: true });

declare module "@tanstack/react-router" {
  interface Register {
    router: typeof router;
  }
}
