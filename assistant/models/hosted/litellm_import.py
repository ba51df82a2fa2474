"""Importing litellm, which reads its configuration from the environment as it loads."""

import importlib
import logging
import os
import warnings
from functools import cache


@cache
def load_litellm() -> None:
    """Import litellm, set to work offline and to log nothing.

    It takes seconds: call it in a thread, before importing any module that uses litellm.
    """
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # Otherwise it reads a .env file.
    # Both are about litellm's own types, and the second quotes replies.
    warnings.filterwarnings("ignore", ".* using the `ReadOnly` qualifier|Pydantic serializer warnings")
    import litellm

    litellm.suppress_debug_info = True
    # These quote prompts and providers' errors. Our own log names each failure.
    for name in ("LiteLLM", "openai"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    # Otherwise the first real call would import these on the event loop.
    importlib.import_module("openai.resources")
    litellm.completion("openai/gpt-4o", [{"role": "user", "content": "ping"}], mock_response="pong")
