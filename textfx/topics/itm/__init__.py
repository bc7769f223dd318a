"""The interactive topic model."""
