// What the Node peers share: the leanest clients that we could give them, so that only their own cost is measured.
import { mcpSession } from "../mcp.mjs";
import { FULL_NAME, PROMPT, TOOL } from "../task.mjs";
import { listen, request, requestJson } from "./wire.mjs";

const { MOCK, PORT } = process.env;
const tools = [
  { type: "function", function: { name: FULL_NAME, description: TOOL.description, parameters: TOOL.inputSchema } },
];
const mcp = await mcpSession(request, `${MOCK}/mcp`);

export const POOL_SIZE = 20;

export async function callModel(messages) {
  const body = { model: "mock", tools, messages: [{ role: "system", content: PROMPT }, ...messages] };
  return (await requestJson(`${MOCK}/v1/chat/completions`, body)).choices[0].message;
}

export const callTool = (args) => mcp(TOOL.name, args);

/** The tool loop. Each call runs inside `step(name, action)`. Gives the messages that the turn added. */
export async function toolLoop(text, loadHistory, step) {
  const added = [{ role: "user", content: text }];
  let history;
  for (let round = 0; round < 8; round++) {
    const reply = await step("model", async () => callModel([...(history ??= await loadHistory()), ...added]));
    added.push(reply);
    if (!reply.tool_calls) return added;
    for (const call of reply.tool_calls) {
      const content = await step("tool", () => callTool(JSON.parse(call.function.arguments)));
      added.push({ role: "tool", tool_call_id: call.id, content });
    }
  }
  throw new Error("too many rounds");
}

export const serveTurns = (turn) =>
  listen(PORT, async (_req, body) => {
    const { thread, text } = JSON.parse(body);
    return { json: { answer: await turn(thread, text) } };
  });
