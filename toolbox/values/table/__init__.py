"""What is known about tables."""
