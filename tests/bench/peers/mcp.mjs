// A minimal MCP client, for the load generator and the peers.

/** Opens an MCP session over streamable HTTP and gives `call(tool, args)`, which gives the result's text. */
export async function mcpSession(request, url, extraHeaders = {}) {
  const headers = { accept: "application/json, text/event-stream", ...extraHeaders };
  let lastId = 0;
  async function rpc(method, params) {
    const id = ++lastId;
    const reply = await request(url, { jsonrpc: "2.0", id, method, params }, headers);
    if (reply.headers["mcp-session-id"]) headers["mcp-session-id"] = reply.headers["mcp-session-id"];
    const frames = reply.headers["content-type"]?.startsWith("text/event-stream")
      ? [...reply.text.matchAll(/^data: ?(\{.*)$/gm)].map((match) => match[1])
      : [reply.text];
    const result = frames.map((frame) => JSON.parse(frame)).find((message) => message.id === id)?.result;
    if (!result || result.isError) throw new Error(`${method}: ${reply.text.slice(0, 500)}`);
    return result;
  }
  const clientInfo = { name: "cogwheel-peers", version: "1" };
  const hello = await rpc("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
  headers["mcp-protocol-version"] = hello.protocolVersion;
  await request(url, { jsonrpc: "2.0", method: "notifications/initialized" }, headers);
  await rpc("tools/list", {});
  return async (name, args) => (await rpc("tools/call", { name, arguments: args })).content[0].text;
}
