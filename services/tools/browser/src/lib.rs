//! An MCP server for a browser whose steps are verified.
