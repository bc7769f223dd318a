"""The main job: from texts and an outcome to flags and their held-out effects."""

import inspect
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from textfx.aliases import Column, RandomState, Table, Texts
from textfx.base.estimator import describe_empty
from textfx.base.fitting import generator_from
from textfx.checks import warn
from textfx.data.columns import complete_rows
from textfx.data.outcomes import Outcome
from textfx.data.rows import as_column, as_table, shared_index
from textfx.flags.estimator import SIBP
from textfx.inference.running import keeping_filters
from textfx.progress import progress_bar
from textfx.study import grouping, split
from textfx.study.rows import Request, Rows
from textfx.study.study import Study
from textfx.text.copies import COPY_SIMILARITY
from textfx.text.corpus import Corpus, unpruned
from textfx.text.encoders import Encoder, EncoderLike


@keeping_filters
def discover(
    X: Texts,
    y: Column,
    n_flags: int | str = 5,
    *,
    covariates: Table | None = None,
    within: Column | None = None,
    cluster: Table | None = None,
    by: Column | None = None,
    weights: Column | None = None,
    seeds: Mapping[str, Iterable[str]] | None = None,
    encoder: EncoderLike | None = None,
    test_size: float = 0.5,
    test_index: Column | None = None,
    estimate: bool = True,
    supervision: float | str = "auto",
    language: str | None = "en",
    copy_similarity: float | None = COPY_SIMILARITY,
    missing: str = "error",
    random_state: RandomState = None,
    **settings: Any,
) -> Study:
    """Find flags in one part of the rows, and estimate their effects on `y` in the other.

    The vocabulary, the flags and every choice come from the training rows alone. docs/designs.md goes from a design
    to its call.

    Parameters
    ----------
    X
        Strings, token lists, a `Corpus`, or a matrix or DataFrame of counts.
    y
        Numbers, two labels, several labels, or an ordered categorical.
    n_flags
        How many flags to look for. Fewer come back, or none, if fewer hold up.
    covariates
        Columns to hold fixed, both in discovery and in estimation.
    within
        Rows are compared inside their group, such as a pair or an author. Groups stay whole in the split.
    cluster
        Rows that belong together, such as one respondent's. Like copies of a text, they stay on one side of the split
        and share a cluster in the standard errors. Where clusters and texts cross, the split is by text and errors are
        clustered both ways. It may have two columns.
    by, weights
        As in `estimate_effects`, for every row of X. They play no part in discovery.
    seeds
        By name, a few terms from which to grow a flag of that name. These come first, on top of `n_flags`.
    encoder
        Find flags by meaning too, as with ``"minishlab/potion-base-8M"``. See docs/meaning.md.
    test_size, test_index
        The share of rows to hold out; or the rows themselves, as index labels, positions if X has no index, or a mask.
    estimate
        False stops after discovery and leaves the test rows unspent, so that you can look and revise first.
    copy_similarity
        Texts that share at least this much of their distinct terms (the Jaccard index) count as copies, but for short
        answers that many people gave. With None, no text is a copy.
    missing
        ``"drop"`` leaves out rows with a missing value. By default they are an error.
    random_state
        An int makes the split and the fit repeatable.
    **settings
        Passed to `SIBP`, as are `supervision` and `language`. The method is ``"svi"`` unless given.

    Returns
    -------
    A `Study`.

    Examples
    --------
    >>> import textfx as tfx
    >>> resumes = tfx.datasets.resumes(300, random_state=0)
    >>> study = tfx.discover(resumes.X, resumes.y, 3, supervision=1, random_state=0)
    >>> len(study.train_index), len(study.test_index), len(study.effects)
    (150, 150, 3)
    """
    if for_corpus := [name for name in settings if name in inspect.signature(Corpus.from_texts).parameters]:
        raise TypeError(f"{for_corpus[0]}= belongs to the corpus. Pass Corpus.from_texts(X, {for_corpus[0]}=...) as X.")
    if settings.get("checkpoint") is not None and random_state is None:
        raise ValueError("checkpoint= needs a random_state, or the call that should resume would split the rows anew.")
    split_rng, model_rng = generator_from(random_state).spawn(2)
    # Only the flags are used, and not the model's intervals, so NUTS would be a long wait for nothing.
    settings.setdefault("method", "svi")
    settings["random_state"] = int(model_rng.integers(2**31))
    # One wrapper serves this study and its rediscoveries, so the encoder is neither loaded again nor copied.
    encoder = None if encoder is None else Encoder.of(encoder)
    model = SIBP(n_flags, supervision=supervision, seeds=seeds, encoder=encoder, language=language, **settings)

    with progress_bar(model.progress, "Reading the texts", 1):
        corpus = unpruned(X, language, keep="all")
    n_rows, labels = len(corpus), corpus.labels
    tables, columns = {"covariates": covariates, "within": within, "cluster": cluster}, {"by": by, "weights": weights}
    given_index = shared_index(X=labels, y=y, **tables, **columns)
    y = as_column("y", y, n_rows, labels)
    design: Request = {name: as_table(name, part, n_rows, labels) for name, part in tables.items() if part is not None}
    design = {name: table for name, table in design.items() if table.shape[1]}
    needed = {f"{name} {title!r}": part.rename(None) for name in design for title, part in design[name].items()}
    used = complete_rows({"y": y} | needed, ~corpus.is_empty, missing)
    for name, most in (("within", 1), ("cluster", 2)):
        if name in design and design[name].shape[1] > most:
            raise ValueError(f"{name} takes {most} column(s) at most. Hold the others fixed with covariates=.")
    later = {name: as_column(name, part, n_rows, labels) for name, part in columns.items() if part is not None}
    design |= later | {"missing": missing}
    if isinstance(kind := settings.get("outcome", "auto"), str):
        Outcome.learn(y[used], kind)
        design["outcome"] = kind

    named = {
        name: [*grouping.numbered(design[name][used]).values()] for name in ("within", "cluster") if name in design
    }
    with progress_bar(model.progress, "Looking for copies", 1):
        texts, own = grouping.copies_of(corpus if used.all() else corpus[used], copy_similarity)
    groups, copies, pairs = np.full((3, n_rows), -1)
    groups[used], copies[used] = grouping.kept_whole([*itertools.chain(*named.values())], own, texts), own
    if test_index is None:
        is_test = split.random_test_rows(groups, used, test_size, split_rng)
        pairs[used] = named["within"][0] if "within" in named else np.arange(used.sum())
        used &= ~split.set_aside(used & ~is_test, is_test, copies, pairs, corpus.index)
    else:
        is_test = split.given_test_rows(test_index, n_rows, labels)
    is_train, is_test = used & ~is_test, used & is_test
    split.check_split(groups, is_train, is_test, corpus.index)
    complete_rows(later, is_test, missing)  # A gap should stop the call before the fit, not after it.

    lexicon = corpus[is_train].pruned().lexicon
    if lexicon is not corpus.lexicon:
        corpus = lexicon.keep_known(corpus)
    if corpus.is_empty.any():
        warn(f"{describe_empty(corpus)} They get <NA> flags, and are left out of the effects.")
    rows = Rows(corpus, y, is_train, is_test, groups, copies, copy_similarity, design, given_index)
    rows.arguments(rows.analysis())  # So should clusters that cross three ways.
    study = Study._fitted(model, rows)
    if estimate:
        study.estimate()
    return study
