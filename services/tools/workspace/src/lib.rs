//! An MCP server for files and a sandboxed shell.
