"""Reading dates: making the vocabulary, and measuring what it finds."""
