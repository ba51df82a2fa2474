"""Finding the tables in a document, typing their columns, and querying them with SQL."""
