"""Writing the search index to the database, and holding a copy of it in memory."""
