"""mem0's `add` and `search`, as `pip install mem0ai` gives them. It is driven over pipes, like `chat_peer`.

Each input line is a JSON list of a method's name and its argument. An empty output line says that it is done.
"""

import json
import sys

from chat_peer import open_mem0

sys.modules["spacy"] = None
memory = open_mem0(*sys.argv[1:])
calls = {
    "add": lambda messages: memory.add(messages, user_id="user", infer=False),
    "search": lambda text: memory.search(text, filters={"user_id": "user"}),
}
for line in sys.stdin:
    name, argument = json.loads(line)
    calls[name](argument)
    print(flush=True)
memory.vector_store.client.close()
