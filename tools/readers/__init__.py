"""Reading a file's bytes into text and an outline."""
