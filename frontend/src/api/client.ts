import { QueryClient } from "@tanstack/react-query";
import createClient from "openapi-fetch";
import type { Problem } from "../lib/problems";
import type { paths } from "./schema.gen";

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
    readonly problems: Problem[] = [],
  ) {
    super(message);
  }
}

export const api = createClient<paths>({ headers: { "X-Requested-With": "iostrata" } });

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      networkMode: "always",
      retry: (failures, error) =>
        failures < 2 && !(error instanceof ApiError && error.status >= 400 && error.status < 500),
    },
    mutations: { networkMode: "always" },
  },
});

type Answer<T> = { data?: T; error?: unknown; response: Response };

export async function unwrap<T>(request: Promise<Answer<T>>): Promise<T> {
  const { data, error, response } = await request.catch(() => {
    throw new ApiError("The dashboard does not answer. Check that it is running, and try again.", 0);
  });
  if (response.ok) return data as T;
  if (response.status === 401) void queryClient.invalidateQueries({ queryKey: ["session"] });
  const { message, problems } = (error ?? {}) as { message?: string; problems?: Problem[] };
  throw new ApiError(
    message ?? `The dashboard answered ${response.status}: ${response.statusText}.`,
    response.status,
    problems,
  );
}

export const isConflict = (error: Error | null): boolean => error instanceof ApiError && error.status === 409;

export const problemsOf = (error: Error | null): Problem[] => (error instanceof ApiError ? error.problems : []);
