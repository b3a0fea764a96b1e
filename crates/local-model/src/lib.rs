//! A small Llama-family model that runs in the process.
