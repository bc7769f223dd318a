"""Opening saved files."""

from typing import Any

from textfx.aliases import PathLike
from textfx.flags.estimator import SIBP
from textfx.mixture.bernoulli import BernoulliMixture
from textfx.mixture.categorical import LatentClasses
from textfx.storage import saving
from textfx.study.study import Study
from textfx.text.encoders import EncoderLike
from textfx.text.tokenizers import Tokenizer
from textfx.topics.itm.estimator import ITM
from textfx.topics.lda.estimator import LDA
from textfx.topics.rtm.estimator import GRTM, RTM
from textfx.topics.slda.estimator import SLDA

CLASSES = (SIBP, LDA, ITM, SLDA, RTM, GRTM, BernoulliMixture, LatentClasses, Study)
"""Every class that names its own `_form`."""


def load(path: PathLike, *, tokenizer: Tokenizer | None = None, encoder: EncoderLike | None = None) -> Any:
    """Open a model or a study that `save` wrote, in this release or an earlier one. No code from the file is run.

    Parameters
    ----------
    path
        The file.
    tokenizer
        A file never holds code. If the model was fitted with your own tokenizer, pass it again to read raw text.
    encoder
        Likewise an encoder of your own, or one that has moved. Only new texts need it, and a different one is refused.

    Returns
    -------
    The fitted model, or the `Study`.

    Examples
    --------
    >>> import tempfile, textfx as tfx
    >>> model = tfx.BernoulliMixture(2, method="em", random_state=0).fit([[1, 1, 1], [0, 0, 0]] * 20)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/classes.tfx")
    ...     tfx.load(f"{folder}/classes.tfx").weights_.round(1)
    array([0.5, 0.5])
    """
    return saving.load(path, CLASSES, tokenizer=tokenizer, encoder=encoder)
