"""Key info: the current values that an owner has stated, such as a phone or an order number."""
