"""The columns that a careful user would make from dates and text, for the other libraries."""

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict

_FLAGGED_WORDS = 100


def with_hand_made_columns(training, y, held_out):
    """Both frames with only floats and categories. `y` holds numbers, or two classes."""
    both = pd.concat([training, held_out], ignore_index=True)
    columns = {}
    for name, column in both.items():
        if pd.api.types.is_datetime64_any_dtype(column):
            parts = _calendar_parts(column)
        elif column.dtype == object:
            parts = {"": column.astype("category")} | _word_columns(column.fillna(""), y)
        else:
            parts = {"": column}
        columns |= {name + part: values for part, values in parts.items()}
    both = pd.DataFrame(columns)
    return both.iloc[: len(y)], both.iloc[len(y) :]


def _calendar_parts(dates):
    return {
        "": (dates - pd.Timestamp(0)).dt.total_seconds(),
        "_weekday": dates.dt.weekday,
        "_hour": dates.dt.hour + dates.dt.minute / 60,
        "_day": dates.dt.day,
        "_day_of_year": dates.dt.dayofyear,
    }


def _word_columns(texts, y):
    """Flags for common words, and a ridge score on TF-IDF that is out of fold in training."""
    training, held_out = texts[: len(y)], texts[len(y) :]
    flags = CountVectorizer(binary=True, max_features=_FLAGGED_WORDS).fit(training).transform(texts)
    columns = {f"_word{index}": each for index, each in enumerate(flags.toarray().T.astype(float))}
    tfidf = TfidfVectorizer(min_df=2).fit(training)
    words = tfidf.transform(training)
    own = cross_val_predict(Ridge(), words, y, cv=KFold(5, shuffle=True, random_state=0))
    scores = np.append(own, Ridge().fit(words, y).predict(tfidf.transform(held_out)))
    return columns | {"_score": scores}
