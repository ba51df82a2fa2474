"""Setting a model a task by examples, which a small model follows far better than instructions."""

from memory.llm.model import ChatMessage, Completion, Model, ModelRequest, Purpose, complete


class TaskByExample:
    """Instructions, and examples that are each a question and its answer."""

    def __init__(self, instructions: str, *examples: tuple[str, str]) -> None:
        self._messages: list[ChatMessage] = [{"role": "system", "content": instructions}]
        for question, answer in examples:
            self._messages += [
                {"role": "user", "content": question},
                {"role": "assistant", "content": answer},
            ]

    async def ask(
        self, model: Model, question: str, max_tokens: int, purpose: Purpose = "upkeep"
    ) -> Completion:
        return await complete(model, self.request(question, max_tokens, purpose))

    def request(self, question: str, max_tokens: int, purpose: Purpose) -> ModelRequest:
        messages = [*self._messages, {"role": "user", "content": question}]
        return ModelRequest(messages, purpose, max_tokens, sampling={"temperature": 0})
