import os
import pickle
import stat
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from damage.mutations import body_of, with_body
from random_tables import random_table

import clearwood as cw
from clearwood.ensemble.model_file import to_bytes
from clearwood.ensemble.validation import check_ensemble

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
TABLE = random_table(0, n_classes=3)


@pytest.fixture
def model(tree_learner):
    return cw.train(TABLE, "y", tree_learner(max_depth=3))


def test_saving_and_pickling_change_nothing(model, tmp_path):
    model.save(tmp_path / "model.cw")
    for copy in (cw.load(tmp_path / "model.cw"), pickle.loads(pickle.dumps(model))):
        assert (str(copy), copy.schema, copy.origin) == (str(model), model.schema, model.origin)
        np.testing.assert_array_equal(copy.predict_proba(TABLE), model.predict_proba(TABLE))


def test_a_file_cut_short_or_changed_is_refused(model, tmp_path):
    whole, path = to_bytes(model.ensemble, model.origin), tmp_path / "model.cw"
    for place in [*range(50), *range(50, len(whole), 97)]:
        changed = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for content in (whole[:place], changed):
            path.write_bytes(content)
            with pytest.raises(cw.ClearwoodError, match=r"damaged|not a Clearwood model"):
                cw.load(path)


def test_a_wrong_tree_is_refused_or_harmless(model, tmp_path):
    rng, path, refused = np.random.default_rng(0), tmp_path / "model.cw", 0
    tree = model.ensemble.trees[0]
    for _ in range(400):
        part = rng.choice(["nodes", "tests", "lookups"])
        array = getattr(tree, part).copy()
        field = array[rng.choice(array.dtype.names)]
        values = [-2, -1, 0, 1, 2, 3, len(tree.nodes), 2**31 - 1]
        field[rng.integers(len(field))] = rng.choice(values + [np.nan] * (field.dtype.kind == "f"))
        broken = replace(model.ensemble, trees=(tree._replace(**{part: array}),))
        try:
            check_ensemble(broken)
        except ValueError:
            refused += 1
            continue
        path.write_bytes(to_bytes(broken, model.origin))
        for each in (cw.Model(broken, model.origin), cw.load(path)):
            np.testing.assert_allclose(each.predict_proba(TABLE).sum(axis=1), 1)
            assert str(each)
    assert refused > 150


def test_a_failed_save_leaves_the_old_file(model, tmp_path, monkeypatch):
    path = tmp_path / "model.cw"
    path.write_bytes(b"old")

    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(cw.ClearwoodError, match=r"model\.cw: No space left"):
        model.save(path)
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("model.cw", b"old")]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_saving_keeps_a_files_permissions_and_links(model, tmp_path):
    real, link = tmp_path / "real.cw", tmp_path / "link.cw"
    real.touch(0o600)
    link.symlink_to(real)
    model.save(link)
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o600)
    assert str(cw.load(real)) == str(model)


def test_a_learners_title_does_not_decide_how_its_trees_are_read(tmp_path):
    class Mine(cw.GradientBoosting):
        title = "Mine"

    table = random_table(0, n_classes=3)
    mine, usual = (
        cw.train(table, "y", each(n_estimators=2)) for each in (Mine, cw.GradientBoosting)
    )
    mine.save(tmp_path / "mine.cw")
    assert cw.load(tmp_path / "mine.cw").to_text(1) == usual.to_text(1)


def test_a_model_that_needs_a_later_release_is_refused(tmp_path):
    cw.train(random_table(0), "y").save(path := tmp_path / "model.cw")
    content = path.read_bytes()
    body = msgspec.msgpack.encode(msgspec.msgpack.decode(body_of(content)) | {"offset": "exposure"})
    path.write_bytes(with_body(content, body))
    with pytest.raises(cw.ClearwoodError, match="upgrade Clearwood"):
        cw.load(path)
