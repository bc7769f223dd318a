"""From texts and an outcome to frozen flags and their held-out effects."""
