"""Does a server's slow imports and loading once, for all of `ForkedServer`'s processes."""

import gc
import importlib

from assistant.models.hosted.litellm_import import load_litellm
from memory.llm.tokens import count_tokens

load_litellm()
count_tokens("Loads the vocabulary.")
for module in ("assistant.models.hosted.backend", "assistant.server.node", "tests.support.forks"):
    importlib.import_module(module)
gc.freeze()
