import numpy as np
import pytest
from reference_tables import train_like
from shared_data import needs_shared, reference, reference_names
from weka_text import our_lines, weka_lines

import clearwood as cw

pytestmark = needs_shared


def test_every_reference_run_is_present():
    assert (len(reference_names("j48")), len(reference_names("id3"))) == (22, 7)


@pytest.mark.parametrize("setting", ["pruned", "unpruned"])
@pytest.mark.parametrize("name", [name for name in reference_names("j48") if name != "glass"])
def test_c45_equals_j48(name, setting):
    run = reference(f"j48/{name}")
    model, table = train_like(run, cw.C45() if setting == "pruned" else cw.C45(pruning="none"))
    expected = run[setting]
    assert our_lines(model) == weka_lines(expected["tree"])
    assert model.n_leaves == expected["leaves"]
    assert len(model.ensemble.trees[0].nodes) == expected["size"]
    assert model.classes == run["classes"]
    assert model.predict(table).tolist() == expected["predicted"]
    np.testing.assert_allclose(
        model.predict_proba(table), expected["probabilities"], atol=1e-9, rtol=0
    )


@pytest.mark.parametrize("setting", ["pruned", "unpruned"])
def test_glass_differs_from_j48_in_one_subtree(setting):
    """J48 does not count the cuts between RI values 1e-5 apart, so it charges one threshold less
    and makes a split that we do not. With RI rescaled, it grows our tree: see the live tests."""
    run = reference("j48/glass")
    model, _ = train_like(run, cw.C45() if setting == "pruned" else cw.C45(pruning="none"))
    expected = weka_lines(run[setting]["tree"])
    assert expected[46] == (3, ("Si >", 72.49), None)
    expected[46:55] = [(3, ("Si >", 72.49), "build wind non-float")]
    assert our_lines(model) == expected


@pytest.mark.parametrize("name", reference_names("id3"))
def test_id3_equals_wekas(name):
    run = reference(f"id3/{name}")
    model, table = train_like(run, cw.ID3())
    assert our_lines(model, empty_leaf="null") == weka_lines(run["tree"])
    assert model.n_leaves == run["leaves"]
    assert (model.predict(table) == table[run["target"]].to_numpy()).sum() == run["correct"]
