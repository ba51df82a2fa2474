"""Reading the text in scans and photos, which needs the optional extra `ocr`."""
