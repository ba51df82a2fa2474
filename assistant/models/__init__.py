"""The back ends behind the model protocol."""
