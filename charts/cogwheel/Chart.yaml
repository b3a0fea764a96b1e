apiVersion: v2
name: cogwheel
description: A runtime for AI agents in which a deploy or a crash never costs a message, a stream or a tool call
type: application
version: 0.1.0
appVersion: 0.1.0
# The image has no shell, so preStop is the `sleep` action, which is on by default from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [agents, llm, mcp]
