"""What is owed to a user: promises that were made to them, and questions of theirs that are still open."""
