// The floor: the same calls, with history in memory and nothing durable.
import { serveTurns, toolLoop } from "./agent.mjs";

const threads = new Map();

serveTurns(async (thread, text) => {
  const history = threads.get(thread) ?? [];
  const added = await toolLoop(
    text,
    () => history,
    (_name, action) => action(),
  );
  threads.set(thread, [...history, ...added]);
  return added.at(-1).content;
});
