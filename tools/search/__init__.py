"""Finding the passages of documents that answer a query."""
