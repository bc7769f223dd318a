"""What tells a reader what each flag is: its terms, its label, its typical clauses and what makes it fire."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
import regex
from jaxtyping import Float

from textfx.flags.definitions import Definition, Detector, Format2Detector, Rule
from textfx.flags.inputs import DocumentFeatures, Inputs
from textfx.text.clauses import NEGATED
from textfx.text.corpus import Corpus
from textfx.text.cutting import WORD
from textfx.text.passages import Passages
from textfx.text.word_classes import find_evaluative_terms

type Flags = Float[np.ndarray, "documents flags"]
type WordScores = Float[np.ndarray, "flags terms"]
type Trigger = tuple[str | None, list[str] | None]
"""A clause, or None for the whole text; and the terms in it that make a flag fire, or None for the whole clause."""

# A cut may leave part of a phone number or an address in a clause, where no mask would know it.
_MAY_BE_PRIVATE = regex.compile(r"\d{3}|@")
_CLAUSES_TRIED, _FEWEST_WORDS = 200, 4
_LABEL_TERMS = 3


def compute_word_scores(
    inputs: Inputs, loadings: np.ndarray, corpus: Corpus, features: DocumentFeatures, flags: Flags
) -> WordScores:
    """Return how well each term describes each flag, in the training documents. `loadings` are the themes'."""
    # The raw loading favours rare words, so it is tempered by how often the flag's documents use the word.
    hits = (inputs.words(features.counts).T @ flags.astype("f")).T
    scores = np.pad(loadings, [(len(inputs.definitions), 0), (0, 0)]) * np.sqrt(inputs.word_weight * hits)
    scores, meaning_scores = np.hsplit(scores, [corpus.shape[1]])
    if (passages := corpus.encoded) is not None:
        # A theme may rest on meanings whose words are each too rare for a loading.
        for index, values in enumerate(_score_theme_clauses(loadings, passages), len(inputs.definitions)):
            excess = passages.excess(values > 0) * corpus.lexicon.is_content
            scores[index] += excess / (excess.max() + 1e-12) * meaning_scores[index].max()
    if inputs.definitions:
        passages, is_word = corpus.passages(), corpus.lexicon.is_telling
        for index, definition in enumerate(inputs.definitions):
            scores[index] = _score_definition_words(definition, np.asarray(inputs.idf_weights), passages, is_word)
    return scores


def _score_definition_words(
    definition: Definition, idf_weights: np.ndarray, passages: Passages, is_word: np.ndarray
) -> Float[np.ndarray, " terms"]:
    """Rank a flag's own terms first, by frequency, and then the words that are most typical of its clauses."""
    scores = passages.excess(definition.score_clauses(passages, idf_weights) > 0) * np.where(is_word, 1, 0.01)
    anchor, term_counts = definition.anchor, passages.present.sum(axis=0)
    if isinstance(definition, Detector) and definition.is_aspect:
        # Its other words say what the polarity is, unless the polarity comes from the embedding alone.
        scores = np.sqrt(scores * (1e-3 + np.maximum(definition.weights[: len(scores)], 0)))
    scores /= scores.max() + 1e-12
    frequency = np.sqrt(
        term_counts / term_counts[anchor.terms if len(anchor.terms) else anchor.label_terms].max(initial=1)
    )
    if isinstance(definition, Detector) and definition.is_aspect:
        scores[anchor.terms] = 0
        scores[anchor.label_terms] = 1.01 * frequency[anchor.label_terms]
    else:
        scores[anchor.terms] = 1.01 + frequency[anchor.terms] / 4
        named = np.intersect1d(anchor.label_terms, anchor.terms) if len(anchor.terms) else anchor.label_terms
        scores[named] = 1.3 + frequency[named]
    return scores


def _score_theme_clauses(loadings: np.ndarray, passages: Passages) -> Iterator[Float[np.ndarray, " clauses"]]:
    """For each theme: positive where a clause's meanings speak for it at least half as much as any clause's do."""
    for row in loadings[:, passages.present.shape[1] :] if passages.vectors.size else ():
        yield (values := passages.meanings @ row) - values.max() / 2


def describe_flags(inputs: Inputs, vocabulary: np.ndarray, words: pd.DataFrame) -> pd.DataFrame:
    """Return the table of `SIBP.describe_flags`, from the top `words`. Labels that would be equal take more of them."""
    rule = f"The text uses a set of words{' and meanings' * bool(inputs.meanings)} that tend to occur together."
    definitions = dict(enumerate(inputs.definitions))
    table = pd.DataFrame(index=words.columns, columns=["label", "rule", "is_yours", "kind", "is_evaluative"])
    prefixes, label_terms = [], []
    for index, top in words.items():
        prefix, terms, sentence, kind, defining = "", list(top), rule, "theme", list(top[:_LABEL_TERMS])
        if (definition := definitions.get(index)) is not None:
            prefix, terms, sentence = _describe_definition(definition, vocabulary, terms)
            kind = "rule" if isinstance(definition, Rule) else "aspect" if definition.is_aspect else "detector"
            defining = [term for term in top if term in vocabulary[definition.anchor.terms]] or defining[:1]
        # The terms come by rank, so the first ones count most.
        is_evaluative = (
            prefix == "tone: " or (find_evaluative_terms(defining) - 0.5) @ 0.7 ** np.arange(len(defining)) > 0
        )
        table.loc[index] = ["", sentence, bool(definition and definition.anchor.name), kind, is_evaluative]
        prefixes.append(prefix)
        label_terms.append(terms)
    sizes = _LABEL_TERMS - (table["kind"] == "aspect").to_numpy(int)
    for _ in words.index:
        parts = zip(prefixes, label_terms, sizes, strict=True)
        table["label"] = pd.array([prefix + ", ".join(terms[:size]) for prefix, terms, size in parts], "str")
        sizes += table["label"].duplicated(keep=False).to_numpy()
    return table.astype({"rule": "str", "is_yours": bool, "kind": "str", "is_evaluative": bool})


def _describe_definition(definition: Definition, vocabulary: np.ndarray, top: list[str]) -> tuple[str, list[str], str]:
    """Return the start of a flag's label, the `top` terms that may continue it, and its rule as a sentence."""
    anchor, examples = definition.anchor, ", ".join(top[:_LABEL_TERMS])
    own = list(vocabulary[anchor.terms])
    holds = f"holds {'any of ' * (len(own) > 1)}{', '.join(f'“{term}”' for term in own)}"
    if isinstance(definition, Detector) and definition.is_aspect:
        others = [term for term in top[1:] if term not in own]
        subject = f"{holds}{' or is on that subject' * (anchor.direction is not None)}" if own else f"is on “{top[0]}”"
        return f"{top[0]}: ", others, f"A clause {subject}, with the polarity of words such as {', '.join(others[:2])}."
    if isinstance(definition, Format2Detector):
        return "tone: ", top, f"Beyond what the other flags say, the text has the polarity of words such as {examples}."
    if not own:
        return "like: ", top, f"A clause is near in meaning to those with words such as {examples}."
    is_widened = isinstance(definition, Detector) or anchor.direction is not None
    named = [term for term in top if term in vocabulary[np.intersect1d(anchor.label_terms, anchor.terms)]]
    for collocate in vocabulary[np.setdiff1d(anchor.label_terms, anchor.terms)]:
        named = [f"{named[0]} ({collocate.removeprefix(NEGATED)})"]
    sentence = f"The text {holds}{', or a clause near in meaning to those that do' * is_widened}."
    return "", [anchor.name] if anchor.name else named, sentence


def find_triggers(inputs: Inputs, flag: int, passages: Passages, vocabulary: np.ndarray) -> list[Trigger]:
    """Return what gives a detector its logit in the one document of `passages`."""
    detector, idf_weights = inputs.detectors[flag], np.asarray(inputs.idf_weights)
    logits, triggers = detector.score_clauses(passages, idf_weights), list[Trigger]()
    for clause in np.flatnonzero(logits >= min(logits.max(initial=-np.inf), 0)):
        terms = passages.present[[clause]].indices
        firing = np.intersect1d(terms, detector.anchor.terms)
        if len(firing) and detector.is_aspect:
            contributions = (detector.weights[: len(idf_weights)] * idf_weights)[terms]
            firing = np.union1d(firing, terms[contributions > max(contributions.max(), 0) / 2])
        triggers.append((np.asarray(passages.texts)[clause], list(vocabulary[firing]) or None))
    return triggers


def find_typical_clauses(
    inputs: Inputs, loadings: np.ndarray, scores: WordScores, passages: Passages, flags: Flags, count: int
) -> list[list[str]]:
    """For each flag, of the clauses that give texts that flag, return those most like the rest."""
    texts, sizes = np.asarray(passages.texts), passages.present.sum(axis=1)
    clause_scores = itertools.chain(
        (definition.score_clauses(passages, np.asarray(inputs.idf_weights)) for definition in inputs.definitions),
        _score_theme_clauses(loadings, passages),
    )

    def rank_clauses(flag: np.ndarray, score: np.ndarray, values: np.ndarray | None) -> list[str]:
        is_candidate = (flag[passages.owner] >= 0.5) & (True if values is None else values > 0)
        if not is_candidate.any():
            return []
        fit = passages.present @ np.maximum(score, 0) / (sizes + 8)
        fit /= fit[is_candidate].std() + 1e-12
        if passages.vectors.size:
            likeness = passages.vectors @ passages.vectors[is_candidate].mean(axis=0)
            fit += 2 * likeness / (likeness[is_candidate].std() + 1e-12)
        order = np.flatnonzero(is_candidate)[np.argsort(-fit[is_candidate], kind="stable")]
        return _pick_varied([text for text in dict.fromkeys(texts[order]) if not _MAY_BE_PRIVATE.search(text)], count)

    return [rank_clauses(*parts) for parts in itertools.zip_longest(flags.T, scores, clause_scores)]


def _pick_varied(texts: list[str], count: int) -> list[str]:
    """Return the first `count`, skipping very short ones and near-duplicates while there are others."""
    kept: dict[str, set[str]] = {}
    for text in texts[:_CLAUSES_TRIED]:
        words = set(WORD.findall(text.casefold()))
        if len(words) >= _FEWEST_WORDS and all(len(words & other) <= len(words | other) / 3 for other in kept.values()):
            kept[text] = words
    return list(dict.fromkeys([*kept, *texts[:count]]))[:count]
