"""The saved forms of what every topic model holds. Each estimator adds its own parts in its `_form`."""

from textfx.base.prevalence import DESIGN
from textfx.base.records import SHARED
from textfx.storage.forms import Form
from textfx.topics.core.covariates import TopicRegression
from textfx.topics.core.posterior import DirichletPosterior
from textfx.topics.core.priors import Branch, WordPrior

CORE = (
    *SHARED,
    Form("dirichlet_posterior", DirichletPosterior),
    Form("word_prior", WordPrior),
    Form("branch", Branch),
    Form("topic_regression", TopicRegression, (DESIGN,)),
)
