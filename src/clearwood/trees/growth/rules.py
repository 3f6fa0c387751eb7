"""The settings that make the one exact grower behave as ID3, C4.5 or CART."""

from typing import NamedTuple

from clearwood.limits import UNLIMITED


class Rules(NamedTuple):
    criterion: int
    # A branch per category, with missing values spread over the branches. Otherwise splits are
    # binary, and missing values follow surrogates.
    multiway: bool
    by_gain_ratio: bool = False
    max_depth: int = UNLIMITED
    min_split_rows: int = 0
    min_split_weight: float = 0.0
    min_leaf_rows: int = 0
    min_leaf_weight: float = 0.0
    min_gain: float = 0.0  # as a share of the root's weight
    pure_risk: float = 0.0  # a node with no more risk than this is pure
    cp: float = 0.0  # nor can a node pay for a split with no more than this share of the root's
    max_features: int = UNLIMITED  # drawn at each node; more are drawn until one can split it
    cuts_at_random: bool = False
    learns_missing: bool = False  # a binary split sends missing values the way that gains most
    tries_is_missing: bool = False  # with surrogates too, "is missing" may be a split
    splits_without_gain: bool = False
    risk_is_brier: bool = False  # a node's risk is the squared error of its class shares
    n_surrogates: int = 0
    rpart_surrogates: bool = False
    # Leave out surrogates that no row of the dataset could need: those of a complete number column.
    skips_idle_surrogates: bool = False
