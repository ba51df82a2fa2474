"""Finding the tables on a page, and joining them across pages."""
