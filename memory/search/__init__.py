"""One search engine for turns and document sections."""
