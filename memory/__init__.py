"""What is kept, and how it comes back."""
