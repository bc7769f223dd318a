"""A study's tables, gathered for the report and for the terminal."""

from typing import Any

import numpy as np
import pandas as pd

from textfx.effects.table import caption
from textfx.report.excerpts import excerpt_spans, find_spans
from textfx.report.masking import masked
from textfx.report.pages import cell, render
from textfx.study import checks, grouping, revisions, split
from textfx.study.rows import Rows, titled
from textfx.study.view import StudyView
from textfx.text.words import without_markup

N_EXAMPLES = 2
_N_WORDS = 12
_HIGH_CORRELATION, _LOW_STABILITY = 0.5, 0.7
_SEARCHED = 20_000


def page(study: StudyView, standalone: bool, mask: bool) -> str:
    """The report, as a whole page or for a notebook cell."""
    rows, is_estimated = study.rows, "effects" in study.tables and bool(study.labels)
    correlations, stability = study.correlations(), study.stability()
    high = correlations.where(np.triu(correlations.abs() > _HIGH_CORRELATION, 1)).stack().dropna()
    on_a_side, found = rows.is_train | rows.is_test, study.revisions[0]
    has_parts = {part for flag in revisions.latest(study.revisions).values() for part in flag.parts}
    return render(
        "study.html",
        standalone,
        mask,
        title=f"What in the texts goes with {'y' if rows.y.name is None else rows.y.name}?",
        explained=study._explained() if is_estimated else None,
        effects=_forest(study.effects) if is_estimated else None,
        corrected=_forest(study.corrected_effects) if "corrected" in study.tables else None,
        sensitivity=_sensitivity(study) if is_estimated else None,
        flags=_cards(study, mask),
        labels=study.labels,
        dropped=[
            flag.label
            for at, flag in revisions.latest(study.revisions).items()
            if at not in {*study.labels, *has_parts}
        ],
        correlations=correlations,
        high_correlations=list(high.items()),
        stability=stability,
        unstable=list(stability.index[stability.round(2) < _LOW_STABILITY]),
        n_tested=study.n_tested,
        n_asked=study.model.get_params().get("n_flags"),
        n_found=len(found),
        kinds=study.model.describe_flags()["kind"].value_counts().to_dict(),
        was_selected=study.model.validation_ is not None,
        learned="detector_weight" in study.model.posterior_.draws,
        diagnostics=study.model.diagnostics_,
        held_in_discovery=study.held_in_discovery,
        similarity=rows.copy_similarity,
        parted=_parted(rows),
        counts={
            "all": len(rows.corpus),
            "train": int(rows.training.sum()),
            "test": int(rows.testing.sum()),
            "terms": rows.corpus.shape[1],
            "empty": int(rows.corpus.is_empty.sum()),
            "missing": int((~rows.corpus.is_empty & (rows.groups < 0)).sum()),
            "aside": int((~rows.corpus.is_empty & (rows.groups >= 0) & ~on_a_side).sum()),
            "answers": int(
                pd.Series(rows.corpus.texts())[on_a_side & ~pd.Series(rows.copies).duplicated(keep=False)]
                .duplicated(keep=False)
                .sum()
            ),
            "straddling": int(split.straddling(rows.groups, rows.is_train, rows.is_test).sum()),
        },
    )


def plain_text(study: StudyView) -> str:
    """The flags, and their effects if they have been estimated."""
    head = f"Study of {study.rows.training.sum():,} training and {study.rows.testing.sum():,} test documents"
    if isinstance(n_asked := study.model.get_params().get("n_flags"), int) and len(study.revisions[0]) < n_asked:
        head += f" ({len(study.revisions[0])} of the {n_asked} flags asked for hold up)"
    if "effects" not in study.tables:
        table = pd.DataFrame({"label": study.labels, "share": study.flags[study.rows.training].mean()})
        state = "no effects estimated for these flags" if study.n_tested else "the test rows are unspent"
        held = f"\nHeld fixed in discovery: {', '.join(names)}." if (names := study.held_in_discovery) else ""
        return f"{head}; {state}\n{table.rename_axis('flag').to_string(float_format=cell)}{held}"
    table = study.effects
    shown = ["label", "estimate", "ci_low", "ci_high", "p_adjusted", "n_flagged"] + ["note"] * any(table["note"])
    if table.empty:
        return head
    return f"{head}\n{pd.DataFrame(table[shown]).to_string(float_format='{:.3g}'.format)}\n{caption(table)}"


def _parted(rows: Rows) -> list[str]:
    """The design's groupings that have rows on both sides."""
    used = rows.is_train | rows.is_test
    return [
        name
        for part in ("within", "cluster")
        if part in rows.design
        for name, groups in grouping.numbered(titled(part, rows.design[part][used])).items()
        if split.straddling(groups, rows.is_train[used], rows.is_test[used]).any()
    ]


def _cards(study: StudyView, mask: bool) -> list[dict[str, Any]]:
    corpus, flags, everything = study.rows.corpus, study.flags, revisions.latest(study.revisions)
    words, examples = study.top_words(_N_WORDS), study.example_rows(N_EXAMPLES)
    described = study.model.describe_flags().to_dict("index")
    named = {} if study.descriptions is None else study.descriptions.to_dict("index")
    clauses = None if study.clauses is None else study.top_clauses()

    def clean(text: str) -> str:
        return " ".join((masked(text) if mask else text).split())

    def quote(row: int, flag: int) -> list[tuple[str, bool]]:
        text, spans = clean(without_markup(corpus[row].texts()[0][:_SEARCHED])), []
        for clause, terms in study._find_triggers(row, flag):
            clause = text if clause is None else clean(clause)
            if (start := text.find(clause)) >= 0:
                own = [(0, len(clause))] if terms is None else find_spans(clause, terms, corpus.lexicon.reads_negation)
                spans += [(start + left, start + right) for left, right in own]
        return excerpt_spans(text, sorted(spans))

    return [
        {
            "number": number,
            "flag": everything[number],
            "parts": [everything[part].label for part in everything[number].parts],
            "found": described.get(number),
            "named": named.get(number),
            "clauses": [] if clauses is None else list(clauses[number].dropna()),
            "share": flags[number][study.rows.training].mean(),
            "words": list(words[number].dropna()),
            "examples": [
                quote(row, number) for row in examples[number].dropna().astype(int) if flags[number].iloc[row]
            ],
        }
        for number in study.labels
    ]


def _sensitivity(study: StudyView) -> dict[str, Any]:
    table = study._sensitivity(checks.log_length(study.rows))
    if "sensitivity" in study.tables:
        tried = study._table("sensitivity")
        table = tried if "length" in tried.index.get_level_values(0) else pd.concat([table, tried])
    moved = table[table["change_in_se"].abs() > 1]
    suspects = dict.fromkeys(zip(moved["label"], moved.index.get_level_values(0), strict=True))
    return {"table": pd.DataFrame(table), "suspects": list(suspects)}


def _forest(table: pd.DataFrame) -> dict[str, Any]:
    """Rows with their positions, in percent, on an axis that holds zero and every interval."""
    low, high = min(0, table["ci_low"].min()), max(0, table["ci_high"].max())
    span = (high - low) or 1.0
    positions = {
        name: 3 + 94 * (table[column] - low) / span
        for name, column in (("left", "ci_low"), ("point", "estimate"), ("right", "ci_high"))
    }
    rows = table.assign(
        **positions,
        flag=table.index.get_level_values(-1),
        where=[key[:-1] if table.index.nlevels > 1 else () for key in table.index],
        size=table["estimate"].abs(),
        is_clear=table["p_adjusted"] < 1 - table.attrs["level"],
    )
    layout = {"zero": 3 - 94 * low / span, "by": table.index.names[:-1], "caption": caption(table)}
    return {**table.attrs, **layout, "rows": rows.to_dict("records")}
