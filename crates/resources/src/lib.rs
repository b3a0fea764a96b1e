//! Agent, Model and ToolServer: their types, their files and their checks.
