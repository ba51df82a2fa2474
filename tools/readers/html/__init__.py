"""Reading HTML, for web pages and the chapters of e-books."""
