"""The relational topic model and its generalised form."""
