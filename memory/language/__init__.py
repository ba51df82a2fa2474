"""Reading human language without a model: scripts, terms, sentences, dates, numbers and quotations."""
