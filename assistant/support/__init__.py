"""What a support desk adds to a chat."""
