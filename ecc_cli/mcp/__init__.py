"""The MCP server. It parses and renders; `ecc_orch.missions` does the work."""
