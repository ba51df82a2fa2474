"""Reading Word's DOCX files."""
