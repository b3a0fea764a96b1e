/** By revision, the scenarios that pass directly but not through the proxy, each with its reason. */
export const EXCEPTIONS: Record<string, Record<string, string>> = {
  "2025-11-25": {},
  "2026-07-28": {},
};
