import numpy as np
import pytest

from clearwood.data.bins import bin_edges
from clearwood.data.schema import Kind


@pytest.mark.parametrize("seed", range(20))
def test_no_weights_give_the_edges_of_equal_weights(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=rng.integers(600, 9000)).round(rng.integers(1, 6))
    values[rng.random(len(values)) < 0.1] = np.nan
    max_bins = int(rng.choice([2, 3, 16, 255]))
    edges = bin_edges(values, None, max_bins, Kind.NUMBER)
    assert len(edges) <= max_bins
    np.testing.assert_array_equal(
        edges, bin_edges(values, np.ones(len(values)), max_bins, Kind.NUMBER)
    )
