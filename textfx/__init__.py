"""textfx: what in these texts moves this outcome, and by how much?"""

lazy from textfx import datasets
lazy from textfx.base.outcomes import OutcomePart
lazy from textfx.data.binarizing import binarize
lazy from textfx.effects.correction import correct_effects
lazy from textfx.effects.paper import paper_table
lazy from textfx.effects.regression import estimate_effects
lazy from textfx.flags.estimator import SIBP
lazy from textfx.inference.guides import Guide
lazy from textfx.loading import load
lazy from textfx.mixture.bernoulli import BernoulliMixture
lazy from textfx.mixture.categorical import LatentClasses
lazy from textfx.mixture.comparison import compare_classes
lazy from textfx.study.discovery import discover
lazy from textfx.study.study import Study
lazy from textfx.text.corpus import Corpus
lazy from textfx.text.encoders import Encoder
lazy from textfx.topics.itm.estimator import ITM
lazy from textfx.topics.lda.estimator import LDA
lazy from textfx.topics.lda.selection import compare_topics
lazy from textfx.topics.rtm.estimator import GRTM, RTM
lazy from textfx.topics.slda.estimator import SLDA

__version__ = "0.2.0"
__all__ = [
    "GRTM",
    "ITM",
    "LDA",
    "RTM",
    "SIBP",
    "SLDA",
    "BernoulliMixture",
    "Corpus",
    "Encoder",
    "Guide",
    "LatentClasses",
    "OutcomePart",
    "Study",
    "binarize",
    "compare_classes",
    "compare_topics",
    "correct_effects",
    "datasets",
    "discover",
    "estimate_effects",
    "load",
    "paper_table",
]
