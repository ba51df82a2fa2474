"""What documents add to a chat turn, and the tools that the model is offered for them."""
