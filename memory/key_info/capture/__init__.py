"""Finding key info and secrets in a message by rule, as the message is stored."""
