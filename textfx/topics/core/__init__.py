"""What all topic models share, around one token update."""
