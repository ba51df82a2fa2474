"""The paragraphs, tables and equations of formatted text, which read alike whatever file they come from."""
