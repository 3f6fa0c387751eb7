import numpy as np
import pytest
from scipy import stats

from clearwood.forests.leaf_samples import draw_samples
from clearwood.forests.resampling import _thin


@pytest.mark.parametrize("chance", [0.001, 0.3, 0.5, 0.9, 1.0])
@pytest.mark.parametrize("count", [0, 1, 5])
def test_thinning_is_binomial(count, chance):
    n = 100_000
    kept = np.empty(n, np.int32)
    _thin(7, np.full(n, count, np.int32), np.full(n, chance), kept)
    expected = stats.binom.pmf(range(count + 1), count, chance)
    assert np.bincount(kept, minlength=count + 1) / n == pytest.approx(expected, abs=0.006)


def test_a_leaf_keeps_a_point_beside_a_row_drawn_by_weight():
    n = 30_000
    leaves = np.tile(np.arange(n), 3)
    target, weights = np.repeat([0.0, 10, 20], n), np.repeat([1.0, 6, 3], n)
    samples = draw_samples(n, leaves, target, weights, 3)
    nearest = np.round(samples / 10)
    assert np.bincount(nearest.astype(int)) / n == pytest.approx([0.1, 0.6, 0.3], abs=0.01)
    assert np.abs(samples - 10 * nearest).min() >= 1
    assert 0 < samples.min() < samples.max() < 20
