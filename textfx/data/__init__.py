"""From users' columns and tables to checked arrays."""
