"""A chat loop on one peer library. It runs in the peers' own environment, and is driven over pipes.

Each input line is a JSON string: a user's message. Each output line, written once the turn and its upkeep
are over, is the monotonic time at which that message was read.
"""

import asyncio
import json
import os
import sys
import time

os.environ |= {"MEM0_TELEMETRY": "False", "LANGSMITH_TRACING": "false", "OPENAI_API_KEY": "unused"}

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

ENCODER = "Xenova/all-MiniLM-L6-v2"
INSTRUCTIONS = "You are a helpful assistant. Answer briefly, in the user's language."
MODEL = "stand-in"


def load_encoder():
    """Return a function that embeds a text, with the weights and the single thread that Threadkeep uses."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model_quantized.onnx"), options)
    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(512)

    def embed(text):
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        return (mean / np.linalg.norm(mean)).tolist()

    return embed


def open_mem0(url, folder):
    """Return mem0's memory, on its default store, Qdrant."""
    os.environ["MEM0_DIR"] = folder
    from langchain.embeddings.base import Embeddings
    from mem0 import Memory

    embed = load_encoder()

    class Encoder(Embeddings):
        def embed_query(self, text):
            return embed(text)

        def embed_documents(self, texts):
            return list(map(embed, texts))

    store = {"path": f"{folder}/qdrant", "on_disk": True, "embedding_model_dims": 384}
    return Memory.from_config(
        {
            "llm": {"provider": "openai", "config": {"model": MODEL, "openai_base_url": url}},
            "embedder": {"provider": "langchain", "config": {"model": Encoder()}},
            "vector_store": {"provider": "qdrant", "config": store},
            "history_db_path": f"{folder}/history.db",
        }
    )


async def mem0(url, folder, budget):
    """Set up a mem0 turn, which searches, replies and adds the exchange."""
    from openai import OpenAI

    memory, client = open_mem0(url, folder), OpenAI(base_url=url)

    async def turn(text):
        found = memory.search(text, filters={"user_id": "user"})["results"]
        system = "\n".join([INSTRUCTIONS, "Memories:", *(each["memory"] for each in found)])
        question = {"role": "user", "content": text}
        chunks = client.chat.completions.create(
            model=MODEL, messages=[{"role": "system", "content": system}, question], stream=True
        )
        reply = "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)
        memory.add([question, {"role": "assistant", "content": reply}], user_id="user")

    return turn


async def plain_mem0(url, folder, budget):
    """Set up mem0 as `pip install mem0ai` gives it: without spaCy, and so without entity matching."""
    sys.modules["spacy"] = None
    return await mem0(url, folder, budget)


async def mem0_with_nlp(url, folder, budget):
    """Set up mem0 with spaCy. Its model is checked here, because mem0 would carry on without it."""
    from spacy.util import is_package

    if not is_package("en_core_web_sm"):
        raise SystemExit(f"Run: {sys.executable} -m spacy download en_core_web_sm")
    return await mem0(url, folder, budget)


async def llamaindex(url, folder, budget):
    """Set up LlamaIndex's Memory on SQLite, with a fact block and a vector block on local Qdrant."""
    from llama_index.core.embeddings import BaseEmbedding
    from llama_index.core.llms import ChatMessage
    from llama_index.core.memory import FactExtractionMemoryBlock, Memory, VectorMemoryBlock
    from llama_index.core.schema import TextNode
    from llama_index.llms.openai_like import OpenAILike
    from llama_index.vector_stores.qdrant import QdrantVectorStore
    from qdrant_client import AsyncQdrantClient

    embed = load_encoder()

    class Encoder(BaseEmbedding):
        def _get_text_embedding(self, text):
            return embed(text)

        _get_query_embedding = _get_text_embedding

        async def _aget_query_embedding(self, query):
            return embed(query)

    model = OpenAILike(model=MODEL, api_base=url, is_chat_model=True, context_window=budget)
    vectors = QdrantVectorStore("memory", aclient=AsyncQdrantClient(path=f"{folder}/qdrant"))
    memory = Memory.from_defaults(
        session_id="user",
        token_limit=budget,
        token_flush_size=budget // 10,
        insert_method="user",
        async_database_uri=f"sqlite+aiosqlite:///{folder}/chat.db",
        memory_blocks=[
            FactExtractionMemoryBlock(name="facts", llm=model, max_facts=50, priority=1),
            VectorMemoryBlock(name="recall", vector_store=vectors, embed_model=Encoder(), priority=2),
        ],
    )

    # The block fails on a collection that does not exist yet.
    await vectors.async_add([TextNode(text="start", embedding=embed("start"))])

    async def turn(text):
        await memory.aput(ChatMessage(role="user", content=text))
        chunks = await model.astream_chat(
            [ChatMessage(role="system", content=INSTRUCTIONS), *await memory.aget()]
        )
        reply = "".join([chunk.delta or "" async for chunk in chunks])
        await memory.aput(ChatMessage(role="assistant", content=reply))

    return turn


async def langchain(url, folder, budget):
    """Set up a LangChain agent that summarises. It recalls nothing, and keeps its state in memory."""
    from langchain.agents import create_agent
    from langchain.agents.middleware import SummarizationMiddleware
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    summariser = ChatOpenAI(model=MODEL, base_url=url, disable_streaming=True)
    agent = create_agent(
        ChatOpenAI(model=MODEL, base_url=url),
        system_prompt=INSTRUCTIONS,
        middleware=[
            SummarizationMiddleware(summariser, trigger=("tokens", budget * 4 // 5), keep=("messages", 20))
        ],
        checkpointer=InMemorySaver(),
    )

    async def turn(text):
        question = {"messages": [{"role": "user", "content": text}]}
        for _ in agent.stream(question, {"configurable": {"thread_id": "user"}}, stream_mode="messages"):
            pass

    return turn


async def main(name, url, folder, budget):
    peers = {"mem0": plain_mem0, "mem0[nlp]": mem0_with_nlp, "LlamaIndex": llamaindex, "LangChain": langchain}
    turn = await peers[name](url, folder, int(budget))
    print(time.monotonic(), flush=True)
    for line in sys.stdin:
        received = time.monotonic()
        await turn(json.loads(line))
        print(received, flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
