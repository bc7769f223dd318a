"""Simulated corpora with a known truth, and real reviews."""

from textfx.datasets.classes import Survey, planted_classes
from textfx.datasets.reviews import fetch_restaurant_reviews
from textfx.datasets.simulated import Simulation, planted_flags, resumes
from textfx.datasets.topics import planted_links, planted_topics

__all__ = [
    "Simulation",
    "Survey",
    "fetch_restaurant_reviews",
    "planted_classes",
    "planted_flags",
    "planted_links",
    "planted_topics",
    "resumes",
]
