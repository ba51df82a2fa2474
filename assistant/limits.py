"""The fixed limits of a server. Each is far above what real use brings."""

FRAME_BYTES = 8 * 2**20
JSON_BODY_BYTES = 32 * 2**20
HEADER_BYTES = 64 * 2**10
OPEN_BODY_BYTES = 2**30
"""The total size of one owner's unanswered requests, uploads included."""
JSON_DEPTH = 64
JSON_VALUES = 500_000
"""The values in one JSON body or frame, counted as commas and brackets."""
TOKEN_REQUESTS_A_MINUTE = 3000
TOKEN_SOCKETS = 200
"""These two hold for tokens. The service key has the settings `owner_requests` and `owner_sockets`."""
ID_CHARS = 200
MESSAGES_A_REQUEST = 1000
CONTEXT_TOKENS = 2_000_000
TOKEN_CONTEXT_TOKENS = 200_000
"""The largest context for a caller's own model: with the service key, and with a user's token."""
INSTRUCTIONS_CHARS = 500_000
ARGUMENTS_CHARS = 100_000
QUEUED_TURNS = 100
REPLACED_MESSAGES = 1000
CONVERSATIONS_A_SOCKET = 1000
UNREAD_CHARS = 8 * 2**20
"""How far a client may fall behind before it is cut off, to resume from the log."""
TOOL_ROUNDS = 5
CALLS_A_ROUND = 8
CLIENT_CALLS_A_TURN = 500
"""The two limits above are for the server's tools, and start afresh with each request of a client's loop."""
TOOL_SECONDS = 600
TOOL_ARGUMENT_BYTES = 100_000
OPERATORS_TOOLS = 100
"""With those of MCP servers. OpenAI takes 128 in a request, which leaves some for ours and a client's."""
MCP_START_SECONDS = 20
"""How long the start waits for the operator's MCP servers. One that takes longer joins later."""
MCP_CONNECT_SECONDS = 60
MCP_ANSWER_SECONDS = 30
MCP_CALL_SECONDS = TOOL_SECONDS - 10
"""Leaves time to cancel the call on its server, and to tell the model that its outcome is unknown."""
AUTH_SECONDS = 10
DRAIN_SECONDS = 25

VISITOR_MESSAGE_CHARS = 4000
VISITOR_BODY_BYTES = 16 * 2**10
VISITOR_MESSAGES = 200
ALL_VISITORS_MESSAGES = 20_000
VISITOR_HANDOFFS = 5
ALL_VISITORS_HANDOFFS = 200
"""These four are for a day, on all nodes together. The ones below are for each process."""
VISITOR_REQUESTS_A_MINUTE = 300
ALL_VISITORS_REQUESTS_A_MINUTE = 12_000
VISITOR_SOCKETS = 20
ALL_VISITORS_SOCKETS = 5000
ALL_VISITORS_MODEL_CALLS = 16
"""At once. A call is charged when it ends, so this bounds how far a crowd can overshoot the shared cap."""
NEW_VISITORS_A_MINUTE = 30
"""From one address."""
