"""`python -m textfx`: the main job on simulated résumés, beside the truth that was planted in them."""

import argparse

import pandas as pd

import textfx as tfx
from textfx.inference.alignment import match_columns


def main() -> None:
    """Discover flags in the résumés, and print them with their held-out effects."""
    parser = argparse.ArgumentParser(prog="python -m textfx", description=__doc__)
    parser.add_argument("--report", metavar="PATH", help="also write the HTML report there")
    report = parser.parse_args().report

    resumes = tfx.datasets.resumes(2000, random_state=0)
    print(f"{len(resumes.X):,} simulated resumes, each with a recruiter's score. One reads:\n\n  {resumes.X[0]}\n")
    study = tfx.discover(resumes.X, resumes.y, n_flags=5, random_state=0)
    print(study)

    partners, correlation = match_columns(study.probabilities.to_numpy(), resumes.flags.to_numpy())
    truth = resumes.effects.iloc[partners]
    columns = {"planted flag": truth.index, "correlation": correlation.round(2), "planted effect": truth.to_numpy()}
    print("\nThe truth, which the model never saw:", pd.DataFrame(columns, study.effects.index), sep="\n")
    if report:
        study.report(report)
        print(f"\nWrote {report}")


if __name__ == "__main__":
    main()
