//! Runs tool calls on MCP servers, and offers agents to MCP clients.
