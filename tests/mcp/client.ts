// An official TypeScript client with its default settings, on one connection. For each line `{name, arguments}` of its
// input it calls that tool once, and prints a line with the result or with `{thrown}`.
//
//   client.ts KIND URL TOKEN [COGWHEEL_BINARY]     with a binary, over stdio through `cogwheel mcp`

import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [kind, url, token, binary] = process.argv.slice(2);
const info = { name: "test-client", version: "1.0.0" };
const options = { requestInit: { headers: { Authorization: `Bearer ${token}` } } };

async function connect() {
  if (kind === "v1") {
    const client = new ClientV1(info);
    await client.connect(new TransportV1(new URL(url), options));
    return client;
  }
  const client = new Client(info, kind === "stateless" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {});
  await client.connect(
    binary
      ? new StdioClientTransport({ command: binary, args: ["mcp", "--url", url], env: { COGWHEEL_TOKEN: token } })
      : new StreamableHTTPClientTransport(new URL(url), options),
  );
  return client;
}

const client = await connect();
// A client that knows the tools checks results against their output schemas.
console.log(JSON.stringify(await client.listTools()));
for await (const line of createInterface({ input: process.stdin })) {
  const result = await client.callTool(JSON.parse(line)).catch((error: unknown) => ({ thrown: String(error) }));
  console.log(JSON.stringify(result));
}
await client.close();
