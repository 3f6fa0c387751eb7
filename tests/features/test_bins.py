import numpy as np
import pytest

from clearwood.features.bin_edges import bin_edges, value_counts
from clearwood.table.column import Kind


@pytest.mark.parametrize("seed", range(20))
def test_no_weights_give_the_edges_of_equal_weights(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=rng.integers(600, 9000)).round(rng.integers(1, 6))
    values[rng.random(len(values)) < 0.1] = np.nan
    max_bins = int(rng.choice([2, 3, 16, 255]))
    edges = bin_edges(value_counts(values, None), max_bins, Kind.NUMBER)
    assert len(edges) <= max_bins
    np.testing.assert_array_equal(
        edges, bin_edges(value_counts(values, np.ones(len(values))), max_bins, Kind.NUMBER)
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_few_values_too_many_waste_few_bins_and_merge_no_two_common_values(seed):
    counts = np.random.default_rng(seed).zipf(1.6, 265).clip(max=500)
    edges = bin_edges(value_counts(np.repeat(np.arange(265.0), counts), None), 255, Kind.NUMBER)
    common = edges.searchsorted(np.flatnonzero(counts > 1))
    assert len(edges) >= 254
    assert len(set(common)) == len(common)
