"""Calling the tools of the operator's MCP servers.

The SDK takes long to import. `server_list` and `mcp_tools` therefore do without it until servers are listed.
"""
