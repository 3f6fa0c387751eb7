import numpy as np

from clearwood.ensemble.winners import likeliest, likeliest_in_row


def test_a_tie_but_for_rounding_goes_to_the_first_class_in_both_forms():
    shares = np.array([[0.2, 0.4, 0.4 + 1e-12], [0.2, 0.4, 0.4 + 1e-6], [0.5, 0.0, 0.5]])
    assert likeliest(shares).tolist() == [1, 2, 0]
    assert [likeliest_in_row(row) for row in shares] == [1, 2, 0]
