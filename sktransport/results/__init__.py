"""What users get back, and its text."""
