"""Documents with planted flags. Neither generator is the sIBP's own, so recovering them is a fair test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from textfx.aliases import RandomState
from textfx.checks import check_choice, check_count


@dataclass(frozen=True, eq=False)
class Simulation:
    """Documents and outcomes, with the flags and effects that made them."""

    X: Any
    y: Any
    flags: pd.DataFrame
    effects: pd.Series


def planted_flags(
    n_documents: int = 5000,
    shares: Sequence[float] = (0.8, 0.4, 0.2, 0.1, 0.03),
    effects: Sequence[float] | None = None,
    *,
    n_terms: int = 1500,
    length: float = 45,
    words_per_flag: int = 30,
    added: float = 10,
    outcome: str = "continuous",
    random_state: RandomState = None,
) -> Simulation:
    """A sparse count matrix: about `length` Zipf words per document, and from each flag about `added` of its own.

    Lengths vary, and a flag's words come in bursts. The outcome is the sum of `effects` (by default from 1 to -1) plus
    standard normal noise; or, if ``"binary"``, has that sum as its log-odds.

    >>> planted_flags(100, (0.5, 0.2), random_state=0).flags.shape
    (100, 2)
    """
    check_count("n_documents", n_documents)
    check_count("n_terms", n_terms, least=len(shares) * words_per_flag)
    check_choice("outcome", outcome, ("continuous", "binary"))
    rng = np.random.default_rng(random_state)
    flags = rng.random((n_documents, len(shares))) < np.asarray(shares)
    zipf = 1 / np.arange(1, n_terms + 1)
    lengths = 1 + rng.poisson((length - 1) * rng.lognormal(-0.125, 0.5, n_documents))
    rows = np.repeat(np.arange(n_documents, dtype=np.int32), lengths)
    columns = rng.choice(n_terms, len(rows), p=zipf / zipf.sum()).astype(np.int32)
    counts = sparse.csr_array((np.ones(len(rows), np.int32), (rows, columns)), (n_documents, n_terms))
    own_words = rng.permutation(n_terms)[: len(shares) * words_per_flag].reshape(len(shares), -1)
    for has_flag, words in zip(flags.T, own_words, strict=True):
        burst = sparse.coo_array(rng.poisson(added * rng.dirichlet(np.full(len(words), 0.3), has_flag.sum())))
        cells = (np.flatnonzero(has_flag)[burst.row], words[burst.col])
        counts += sparse.csr_array((burst.data.astype(np.int32), cells), counts.shape)
    sizes = pd.Series(np.linspace(1, -1, len(shares)) if effects is None else effects, dtype=float, name="effect")
    mean = flags @ sizes.to_numpy()
    y = mean + rng.normal(size=n_documents) if outcome == "continuous" else rng.binomial(1, expit(mean))
    return Simulation(counts, y, pd.DataFrame(flags.astype(int)), sizes)


# Each career flag: its share, its effect on the recruiter's score, and the parts of its sentences.
_CAREERS = {
    "management": (
        0.45,
        8.0,
        "Led|Managed|Mentored|Hired|Supervised",
        "a team|staff|a department|direct reports|managers",
        "on a tight budget|through a reorganisation|as director|while setting strategy",
    ),
    "software": (
        0.35,
        5.0,
        "Programmed|Deployed|Debugged|Coded|Refactored",
        "software|a database|an API|servers|a compiler",
        "in Python|on Linux|in the cloud|with Java",
    ),
    "sales": (
        0.25,
        0.0,
        "Sold|Negotiated|Pitched|Closed|Renewed",
        "contracts|deals|subscriptions|accounts|licences",
        "above quota|for clients|across the territory|on commission",
    ),
    "research": (
        0.2,
        3.0,
        "Published|Authored|Reviewed|Defended|Presented",
        "papers|a thesis|experiments|a dissertation|findings",
        "in a journal|at a conference|for a PhD|in the laboratory",
    ),
    "career break": (
        0.12,
        -6.0,
        "Took|Enjoyed|Spent|Began|Extended",
        "a break|a sabbatical|a gap|leave|a pause",
        "to travel|for family|as a caregiver|at home",
    ),
}
_ROUTINE = (
    "Prepared|Handled|Organised|Updated|Checked|Planned|Improved|Supported|Arranged|Tracked|Drafted|Maintained",
    "reports|schedules|records|meetings|invoices|orders|files|documents|events|requests|supplies|calendars|forms",
    "every week|for the office|with colleagues|on time|each month|with care|under pressure|for visitors|as needed",
)


def resumes(n_documents: int = 2000, *, random_state: RandomState = None) -> Simulation:
    """Short résumés with five hidden career flags, and a recruiter's score of about 50 that the flags move.

    >>> resumes(100, random_state=0).flags.shape
    (100, 5)
    """
    check_count("n_documents", n_documents)
    rng = np.random.default_rng(random_state)
    shares, effects = np.array([career[:2] for career in _CAREERS.values()]).T
    flags = rng.random((n_documents, len(_CAREERS))) < shares
    grammars = [
        [part.split("|") for part in parts] for parts in (*(career[2:] for career in _CAREERS.values()), _ROUTINE)
    ]
    n_sentences = np.column_stack([flags * rng.integers(1, 4, flags.shape), 2 + rng.poisson(3, n_documents)])

    def sentence(grammar: list[list[str]]) -> str:
        return " ".join(choices[int(rng.random() * len(choices))] for choices in grammar) + "."

    topics = (rng.permutation(np.repeat(np.arange(len(grammars)), row)) for row in n_sentences)
    texts = pd.Series([" ".join(sentence(grammars[topic]) for topic in row) for row in topics], name="resume")
    score = pd.Series(50 + flags @ effects + rng.normal(0, 8, n_documents), name="score")
    truth = pd.DataFrame(flags.astype(int), columns=list(_CAREERS))
    return Simulation(texts, score, truth, pd.Series(effects, truth.columns, name="effect"))
