"""Models behind an HTTP server, reached through litellm."""
