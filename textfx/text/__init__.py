"""From raw text to a `Corpus`, in one direction: normalise, cut into clauses, tokenise, count."""
