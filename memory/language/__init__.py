"""Reading human language without a model: terms, sentences, dates, numbers and quotations."""
