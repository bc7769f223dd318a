import numpy as np
import pytest
from sklearn.metrics import get_scorer, roc_auc_score

import textfx as tfx


@pytest.mark.parametrize("model", [tfx.SIBP(5, method="svi"), tfx.SLDA(4, supervision=1)], ids=["SIBP", "SLDA"])
def test_scikit_learn_scores_a_binary_outcome(model, resumes):
    y = (resumes.y > 55).map({True: "Yes", False: "No"})
    chances = model.set_params(random_state=0).fit(resumes.X, y).predict_proba(resumes.X)["Yes"]
    np.testing.assert_allclose(model.decision_function(resumes.X), np.log(chances / (1 - chances)))
    assert get_scorer("roc_auc")(model, resumes.X, y) == pytest.approx(roc_auc_score(y, chances), abs=1e-4)
    assert roc_auc_score(y, chances) > 0.6
