//! An MCP server for read-only SQL on SQLite or Postgres.
