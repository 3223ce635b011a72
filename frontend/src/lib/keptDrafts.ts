const OWNER = "owner of the drafts";

/** Drafts last as long as the tab. */
export const keptDraft = <T>(key: string): T | undefined =>
  JSON.parse(sessionStorage.getItem(key) ?? "null") ?? undefined;

export const keepDraft = (key: string, value: unknown): void =>
  value === undefined ? sessionStorage.removeItem(key) : sessionStorage.setItem(key, JSON.stringify(value));

/** They outlast a session, for the same person to sign in again, and go when anyone else does. */
export function claimDrafts(user: string): void {
  if (keptDraft(OWNER) !== user) sessionStorage.clear();
  keepDraft(OWNER, user);
}

const lastingKey = (shelf: string) => `${shelf} of ${keptDraft(OWNER)}`;

/** These outlast the tab, and each user of the browser has their own. */
export const lastingDrafts = <T>(shelf: string): Record<string, T> =>
  JSON.parse(localStorage.getItem(lastingKey(shelf)) ?? "{}");

export const keepLastingDrafts = (shelf: string, drafts: Record<string, unknown>): void =>
  localStorage.setItem(lastingKey(shelf), JSON.stringify(drafts));

const guarded = new Set<string>();

function askBeforeLeaving(event: BeforeUnloadEvent): void {
  if ([...guarded].some((key) => keptDraft(key) !== undefined)) event.preventDefault();
}

/** Has the browser ask before it closes a tab that holds this draft, whichever page is then shown. */
export function guardDraft(key: string): void {
  guarded.add(key);
  window.addEventListener("beforeunload", askBeforeLeaving);
}
