"""Count the input tokens of LangChain's map_reduce, for each text and question on standard input.

The model returns empty map results, which makes the reduce step as cheap as it can be. This script runs in
the peers' own environment.
"""

import json
import sys
import warnings

import tiktoken
from langchain_classic.chains.question_answering import load_qa_chain
from langchain_core.language_models import LLM
from langchain_text_splitters import RecursiveCharacterTextSplitter

ENCODING = tiktoken.get_encoding("cl100k_base")


class Counting(LLM):
    calls: int = 0
    tokens: int = 0

    @property
    def _llm_type(self):
        return "counting"

    def get_num_tokens(self, text):
        return len(ENCODING.encode_ordinary(text))

    def _call(self, prompt, stop=None, run_manager=None, **options):
        self.calls += 1
        self.tokens += self.get_num_tokens(prompt)
        return ""


def measure(text, question):
    model = Counting()
    splitter = RecursiveCharacterTextSplitter(
        chunk_size=1000, chunk_overlap=0, length_function=model.get_num_tokens
    )
    chain = load_qa_chain(model, chain_type="map_reduce", token_max=8000)
    chain.invoke({"input_documents": splitter.create_documents([text]), "question": question})
    return {"calls": model.calls, "tokens": model.tokens}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    json.dump([measure(text, question) for text, question in json.load(sys.stdin)], sys.stdout)
