"""Which models answer, and how they are reached."""

from pydantic import BaseModel, Field

EMBEDDED = "embedded/"
DEFAULT_MODEL = f"{EMBEDDED}HuggingFaceTB/SmolLM3-3B"


class ModelSettings(BaseModel):
    model: str = Field(
        default=DEFAULT_MODEL,
        min_length=1,
        description="The model that replies: a litellm name, or embedded/<hub name or folder>.",
    )
    cheap_model: str | None = Field(
        default=None, description="The model for summaries, key info and map steps. Defaults to --model."
    )
    fallback_model: str | None = Field(default=None, description="The model to ask when another fails.")
    base_model: str | None = Field(
        default=None, description="The litellm name of the model behind --model, if that is a deployment."
    )
    cheap_base_model: str | None = Field(default=None, description="The same for --cheap-model.")
    fallback_base_model: str | None = Field(default=None, description="The same for the fallback model.")
    api_base: str | None = Field(
        default=None,
        pattern=r"^https?://\S+$",
        description="The address of the model's server. Models of other providers keep their own.",
    )
    context_tokens: int | None = Field(
        default=None,
        ge=256,
        description="The most that one model request may hold. Defaults to what fits, up to 16,000.",
    )
    reply_tokens: int | None = Field(
        default=None, ge=1, description="The longest reply. Defaults to what suits the model, up to 4,096."
    )
    tool_calling: bool | None = Field(
        default=None, description="Whether the model can call tools. Unknown models are assumed to."
    )
    vision: bool | None = Field(
        default=None, description="Whether the model can see pictures. Unknown models are assumed to."
    )
    model_timeout: float = Field(
        default=60, gt=0, description="Seconds that a model's server may stay silent in a reply."
    )

    def base_model_of(self, name: str) -> str | None:
        """Return the catalogue name that was set for the model behind this deployment, if any."""
        named = (
            (self.model, self.base_model),
            (self.cheap_model, self.cheap_base_model),
            (self.fallback_model, self.fallback_base_model),
        )
        return next((base for each, base in named if each == name and base), None)
