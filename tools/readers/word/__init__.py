"""Reading the files of word processors: DOCX, DOC, RTF and ODT."""
