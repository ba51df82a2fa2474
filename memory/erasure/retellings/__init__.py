"""Finding and hiding the turns that retell what an owner has forgotten or deleted."""
