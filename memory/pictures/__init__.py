"""Pictures in messages: reading them, storing them, and choosing those that a prompt can show."""
