"""What the operator oversees: users, costs, rated replies and questions that the library left open."""
