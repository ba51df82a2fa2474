"""Finding a document's headings, and building its outline from them."""
