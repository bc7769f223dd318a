"""Latent classes behind answers, which are yes/no or have any labels."""
