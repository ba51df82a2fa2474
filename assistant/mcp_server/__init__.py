"""The memory and document tools as an MCP server. Importing the SDK is slow, so import this late."""
