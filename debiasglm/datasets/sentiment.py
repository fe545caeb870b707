"""Human sentiment ratings of four corpora, beside the labels of four language models."""

from importlib import resources

import pandas as pd


def load_sentiment(text: bool = False) -> pd.DataFrame:
    """Load human sentiment ratings and four language models' labels for 12,000 short texts.

    Every row has a human rating, so you can hide most of them, correct a regression on the model labels
    and compare it with the regression on all the ratings.

    Parameters
    ----------
    text : bool
        Return the 3,000 tweets alone, with their words in a further column, ``text``. They are as people
        write online, profanity included. The texts of the other corpora are not included.

    Returns
    -------
    pandas.DataFrame
        One row a text, with no missing values.

        - ``corpus``: ``"tweets"``, ``"movies"``, ``"products"`` or ``"editorials"``, 3,000 rows each.
        - ``document``: the product review or editorial that the sentence comes from. Each tweet and film
          review sentence is its own document.
        - ``rating``: the mean human rating, from -4 (extremely negative) to 4 (extremely positive).
        - ``positive``: 1 if ``rating >= 0.5``, else 0.
        - ``sentiment``: ``"positive"`` if ``rating >= 0.5``, ``"negative"`` if ``rating <= -0.5``, else
          ``"neutral"``.
        - ``words``: the number of words.
        - ``negation``, ``contrast``, ``modal``: 1 if the text has a negation ("not"), a contrast word
          ("but") or a modal verb ("should"), else 0.
        - ``llm_distilbert``, ``llm_flan_small``, ``llm_flan_base``, ``llm_bart``: each model's 0/1 label
          for ``positive``.
        - ``prob_distilbert``, ``prob_flan_small``, ``prob_flan_base``, ``prob_bart``: each model's
          probability of ``positive``.
        - ``class_flan_base``, ``class_bart``: two models' labels for ``sentiment``.

    Notes
    -----
    The ratings and texts are those of Hutto and Gilbert [1]_, under the MIT licence in ``SENTIMENT_LICENSE.txt``.
    Please cite their paper. The ``llm_*``, ``prob_*`` and ``class_*`` columns are model-labelled;
    ``docs/data.md`` gives the models, prompts and accuracy.

    References
    ----------
    .. [1] Hutto, C.J. and Gilbert, E.E. (2014). VADER: A Parsimonious Rule-based Model for Sentiment
       Analysis of Social Media Text. Eighth International Conference on Weblogs and Social Media.

    Examples
    --------
    >>> import debiasglm as dg
    >>> df = dg.datasets.load_sentiment()
    >>> df.shape
    (12000, 19)
    >>> round(float((df["llm_flan_base"] == df["positive"]).mean()), 2)
    0.84
    >>> dg.datasets.load_sentiment(text=True).shape
    (3000, 20)
    """
    table = _read("sentiment.csv.gz")
    return table.merge(_read("sentiment_texts.csv.gz"), on="document") if text else table


def _read(name: str) -> pd.DataFrame:
    with resources.files("debiasglm.datasets").joinpath(name).open("rb") as file:
        return pd.read_csv(file, compression="gzip")
