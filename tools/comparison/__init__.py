"""Finding every difference between two drafts."""
