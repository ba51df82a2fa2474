"""The fixed limits of a server. Each is far above what real use brings."""

FRAME_BYTES = 8 * 2**20
JSON_BODY_BYTES = 32 * 2**20
ID_CHARS = 200
MESSAGES_A_REQUEST = 1000
QUEUED_TURNS = 100
CONVERSATIONS_A_SOCKET = 1000
UNREAD_CHARS = 8 * 2**20
"""How far a client may fall behind before it is cut off, to resume from the log."""
TOOL_ROUNDS = 5
CALLS_A_ROUND = 8
TOOL_SECONDS = 600
AUTH_SECONDS = 10
DRAIN_SECONDS = 25
