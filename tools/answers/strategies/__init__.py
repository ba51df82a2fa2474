"""Ways to answer a question about documents."""
