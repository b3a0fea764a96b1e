// LangGraph: a model node and a tool node, checkpointed in Postgres before each next step starts.
import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import pg from "pg";
import { FULL_NAME, TOOL } from "../task.mjs";
import { POOL_SIZE, callModel, callTool, serveTurns } from "./agent.mjs";

const ROLES = { human: "user", ai: "assistant", tool: "tool" };

function toWire({ type, content, tool_call_id, tool_calls }) {
  const calls = tool_calls?.map(({ id, name, args }) => ({
    id,
    type: "function",
    function: { name, arguments: JSON.stringify(args) },
  }));
  return { role: ROLES[type], content, tool_call_id, tool_calls: calls?.length ? calls : undefined };
}

async function model({ messages }) {
  const reply = await callModel(messages.map(toWire));
  const tool_calls = (reply.tool_calls ?? []).map(({ id, function: call }) => ({
    id,
    type: "tool_call",
    name: call.name,
    args: JSON.parse(call.arguments),
  }));
  return { messages: [new AIMessage({ content: reply.content ?? "", tool_calls })] };
}

const pool = new pg.Pool({ connectionString: process.env.DATABASE, max: POOL_SIZE, idleTimeoutMillis: 0 });
const checkpointer = new PostgresSaver(pool);
await checkpointer.setup();

const lookup = tool(callTool, { name: FULL_NAME, description: TOOL.description, schema: TOOL.inputSchema });
const graph = new StateGraph(MessagesAnnotation)
  .addNode("model", model)
  .addNode("tools", new ToolNode([lookup]))
  .addEdge(START, "model")
  .addConditionalEdges("model", toolsCondition, ["tools", END])
  .addEdge("tools", "model")
  .compile({ checkpointer });

serveTurns(async (thread, text) => {
  const input = { messages: [{ role: "user", content: text }] };
  const state = await graph.invoke(input, { configurable: { thread_id: thread }, durability: "sync" });
  return state.messages.at(-1).content;
});
