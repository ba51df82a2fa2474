"""One engine for turns and sections: terms, token vectors, spectral scoring and ranking."""
