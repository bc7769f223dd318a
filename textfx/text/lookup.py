"""Finding users' own terms in a corpus. They are read as its texts are."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from textfx.checks import listed
from textfx.data.unicode import normalize
from textfx.text.clauses import NEGATED, Clauses
from textfx.text.corpus import Corpus, Lexicon, term_columns


def spelled(lexicon: Lexicon, terms: Iterable[str]) -> list[str]:
    """Each term as the lexicon would spell it; "" if nothing of it is read. "Didn't work" is ``not work``."""
    terms, reader = [str(term).strip() for term in terms], lexicon.reader
    if reader is None or not reader.splits_texts:
        return terms
    tokens = _tokens(reader.clauses(terms)) if reader.cuts_clauses else map(list, map(reader.words(), terms))
    return [_join_tokens(words) for words in tokens]


def _join_tokens(tokens: list[str]) -> str:
    """One negated word stands for any negation of it. Several stay a literal phrase, such as "no customer service"."""
    negated = [token for token in tokens if token.startswith(NEGATED)]
    return negated[0] if len(negated) == 1 else " ".join(token.removeprefix(NEGATED) for token in tokens)


def with_seed_terms(corpus: Corpus, seeds: Mapping[str, Iterable[str]]) -> tuple[Corpus, dict[str, np.ndarray]]:
    """The corpus with every seed among its terms, however rare, and each flag's columns."""
    given = {str(name): [terms] if isinstance(terms, str) else sorted(terms) for name, terms in seeds.items()}
    wanted = {name: [*filter(None, spelled(corpus.lexicon, terms))] for name, terms in given.items()}
    if wanted and corpus.clauses is not None:
        terms = np.array(sorted(set(corpus.vocabulary).union(*wanted.values())), object)
        corpus = replace(corpus.lexicon, terms=terms).keep_known(corpus)
    columns = {}
    for name, own in wanted.items():
        found = term_columns(np.array(own, object), corpus.vocabulary)
        columns[name] = np.unique(found[found >= 0])
        if not corpus.counts[:, columns[name]].nnz:
            raise ValueError(
                f"No training text holds any of the seeds of {name!r}: {listed(given[name])}. Give whole words."
            )
    return corpus, columns


def mentions(corpus: Corpus, terms: Iterable[str]) -> Bool[np.ndarray, " rows"]:
    """Which documents hold any of `terms`, negated or not. Texts are searched, as the vocabulary lacks rare terms."""
    terms, reader = [str(term).strip() for term in terms], corpus.lexicon.reader
    if corpus.documents is None or reader is None:
        columns = term_columns(np.array(terms, object), corpus.vocabulary)
        return np.diff(corpus.counts[:, columns[columns >= 0]].indptr) > 0
    if not reader.splits_texts:
        wanted = [f" {normalize(term)} " for term in terms]
        split = replace(reader, stop_words=()).words()
        lines = (f" {normalize(' '.join(split(document)))} " for document in corpus.documents)
        return np.array([any(term in line for term in wanted) for line in lines], bool)
    whole = replace(reader, keep="all", stop_words=(), ngrams=1)
    clauses = (corpus.clauses if whole == reader else None) or whole.clauses(corpus.documents.tolist())
    phrases = {" ".join(words) for words in _tokens(whole.clauses(terms).without_negation()) if words}
    return np.diff(clauses.without_negation().counts(np.array(sorted(phrases), object)).indptr) > 0


def _tokens(clauses: Clauses) -> list[list[str]]:
    return [list(words) for words in np.split(clauses.words[clauses.word], clauses.starts[1:-1])]
