"""The saved forms of a corpus, its lexicon and its meanings."""

from textfx.storage.forms import Form
from textfx.text.corpus import Corpus, Lexicon
from textfx.text.encoders import Fingerprint
from textfx.text.meanings import Meanings
from textfx.text.reader import Reader

LEXICON = Form("lexicon", Lexicon, (Form("reader", Reader, code=("tokenizer",)),))
CORPUS = Form("corpus", Corpus, (LEXICON,), code=("clauses", "encoded"))
MEANINGS = Form("meanings", Meanings, (Form("fingerprint", Fingerprint),))
