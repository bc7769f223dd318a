"""The search for flags: one dictionary of candidates, and one objective that selects among them."""
