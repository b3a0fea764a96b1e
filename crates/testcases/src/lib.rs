//! Reads Markdown test cases and judges their checks.
