"""The saved forms of the mixtures."""

from textfx.base.prevalence import DESIGN
from textfx.base.records import SHARED, ModelForm
from textfx.mixture.information import ClassRegression
from textfx.storage.forms import Form

_PARTS = (*SHARED, Form("class_regression", ClassRegression, (DESIGN,)))
BERNOULLI_MIXTURE = ModelForm("bernoulli_mixture", parts=_PARTS)
LATENT_CLASSES = ModelForm("latent_classes", parts=_PARTS)
