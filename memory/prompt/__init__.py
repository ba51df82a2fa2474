"""Reading what a turn may see, and laying it out as a prompt under a token budget."""
