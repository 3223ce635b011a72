export type Problem = { path: (string | number)[]; message: string };

/** The problems at or below `prefix`, with paths that start from there. */
export function under(problems: Problem[], ...prefix: (string | number)[]): Problem[] {
  return problems
    .filter((problem) => prefix.every((part, index) => problem.path[index] === part))
    .map((problem) => ({ ...problem, path: problem.path.slice(prefix.length) }));
}

export function messageAt(problems: Problem[], ...prefix: (string | number)[]): string | undefined {
  return [...new Set(under(problems, ...prefix).map((problem) => problem.message))].join(" ") || undefined;
}

export function describe({ path, message }: Problem): string {
  return path.length ? `${path.join(".")}: ${message}` : message;
}

/** Such as "Choose a disk.", which is the user's next step and no fault of theirs. */
export const isPrompt = (message: string | undefined): boolean => /^Choose an? [\w ]+\.$/.test(message ?? "");
