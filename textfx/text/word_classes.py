"""Classes of terms that the flag search treats differently: evaluative words, grammatical words and word families."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
lazy import Stemmer

from textfx.text.clauses import NEGATED, OPENING

# General appraisal and affect: these words state a verdict or a feeling, and name neither its object nor its cause.
# Words that also describe their object ("rude", "bland", "slow") are reasons, and do not belong here.
_POSITIVE = """
good great excellent amazing awesome wonderful fantastic fabulous terrific superb outstanding exceptional perfect best
nice lovely fine decent brilliant incredible phenomenal spectacular stellar marvelous marvellous splendid magnificent
favorite favourite fave cool pleasant enjoyable impressive impressed delightful delighted gem masterpiece miracle wow
yay love loved loves loving liked enjoy enjoyed enjoys enjoying
happiness joy recommend recommended satisfied pleased glad happy thrilled
excited optimistic hopeful relaxed thanks thank thankyou thx appreciate appreciated kudos grateful thankful
gut gute guter gutes toll super prima hervorragend ausgezeichnet wunderbar danke zufrieden
bon bonne génial parfait magnifique merci satisfait bueno buena excelente genial perfecto maravilloso gracias
buono buona ottimo ottima perfetto grazie bom boa ótimo ótima perfeito obrigado obrigada goed geweldig prachtig bedankt
хороший хорошо отличный отлично прекрасный спасибо
良い よい いい 最高 素晴らしい すばらしい 素敵 満足 大満足 好き 大好き おすすめ お勧め オススメ 嬉しい
ありがとう 感謝 良好 好調 堅調 順調
좋다 최고 훌륭하다 멋지다 명작 추천 강추 만족 감사 고맙다 사랑 대박 굿
好 很好 不错 挺好 很棒 棒 赞 好评 满意 喜欢 完美 推荐 谢谢 感谢 给力 太棒了 非常感谢 最好
"""
_NEGATIVE = """
bad terrible horrible awful worst worse poor lousy mediocre dreadful horrendous horrid atrocious abysmal appalling dire
pathetic ridiculous unacceptable subpar meh ok okay alright sucks sucked suck crap crappy nightmare disaster ugh
disappoint disappointed disappointing disappointment underwhelming unimpressed unpleasant hate hated hates dislike
disliked dissatisfied unhappy sad angry upset annoyed annoying frustrated frustrating worried worry worrying worries
anxious afraid scared scary frightened terrified fearful fear fears nervous concerned anxiety sadness anger
schlecht schlechte schlechter schrecklich furchtbar katastrophe enttäuscht enttäuschend
mauvais mauvaise déçu déçue décevant pire malo mala pésimo peor decepcionado pessimo pessima orribile deluso
ruim péssimo horrível slecht vreselijk teleurgesteld плохой плохо ужасный ужасно
悪い 最悪 最低 ひどい 酷い 残念 不満 嫌い がっかり だめ ダメ 駄目 微妙 低調 不振
나쁘다 최악 쓰레기 실망 별로 싫다 짜증 졸작 비추
差 很差 太差 极差 最差 差评 差劲 糟糕 垃圾 失望 无语 一般 一般般 烂 讨厌 恶心 不好 不行 不怎么样
"""
# These stand for the whole of what is judged, or for the verdict itself. So does an intention not to return.
_OVERALL = """
experience overall star stars rating everything feel feels feeling feelings felt situation
总体 总的来说 体验 星 全体 総合 評価 평점 별점
"""
_INTENTIONS = frozenset(
    ["not back", "not return", "not returning", "not again", "would not", "will not", "come back", "go back", "be back"]
)
# These mark a clause's polarity, whatever it is about.
_POLARITY_MARKERS = "! not never but very so too :) :( :d ;) <3 ない 不 没 没有 很 太 非常 了 안 못 않다 너무 정말 진짜"
_GRAMMATICAL = """
the a an of to in on at for with from by as and or that this it its is are was were be been am has have had do does did
my our your their his her
"""

POSITIVE_WORDS, NEGATIVE_WORDS = frozenset(_POSITIVE.split()), frozenset(_NEGATIVE.split())
EVALUATIVE_WORDS = POSITIVE_WORDS | NEGATIVE_WORDS | frozenset(_OVERALL.split())
_MARKERS, _GRAMMATICAL_WORDS = frozenset(_POLARITY_MARKERS.split()), frozenset(_GRAMMATICAL.split())


def split_term(term: str) -> list[str]:
    """Return the words of a term, without its negation and sentence-opening marks."""
    return term.removeprefix(NEGATED).removesuffix(OPENING).split() or [term]


def find_evaluative_terms(terms: Iterable[str]) -> Bool[np.ndarray, " terms"]:
    """Mark the terms that hold an evaluative word, or consist of polarity markers.

    >>> find_evaluative_terms(["not good", "thank you", "!", "rude", "too much"]).tolist()
    [True, True, True, False, False]
    """

    def is_evaluative(term: str) -> bool:
        words = split_term(term)
        return term in _INTENTIONS or _MARKERS.issuperset(words) or not EVALUATIVE_WORDS.isdisjoint(words)

    return np.array([is_evaluative(term.lower()) for term in terms], bool)


def find_fragments(terms: Iterable[str]) -> Bool[np.ndarray, " terms"]:
    """Mark the terms that cannot label a flag, because they start or end with an article, preposition or auxiliary.

    >>> find_fragments(["around the", "the food", "was", "how much", "could you"]).tolist()
    [True, True, True, False, False]
    """
    return np.array([not _GRAMMATICAL_WORDS.isdisjoint(split_term(term)) for term in terms], bool)


def group_word_forms(terms: np.ndarray, is_content: np.ndarray, language: str | None) -> Int[np.ndarray, " terms"]:
    """Return a family index per term. A word, its negation and its English inflections (Snowball stems) share one.

    >>> terms = np.array(["card", "cards", "not card", "heard", "heart"], object)
    >>> group_word_forms(terms, np.ones(5, bool), "en").tolist()
    [0, 0, 0, 1, 2]
    """
    words = np.array([term.removeprefix(NEGATED) for term in terms], object)
    if language == "en":
        # The suffix keeps a stem apart from a function word ("cans", "can") and a verdict from a noun ("impression").
        suffixes = np.where(find_evaluative_terms(words[is_content]), "!", "*").astype(object)
        words[is_content] = np.array(Stemmer.Stemmer("english").stemWords(list(words[is_content])), object) + suffixes
    return pd.factorize(words)[0]
