import csv
import io
import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from random_tables import random_table

import clearwood as cw

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")


@pytest.fixture
def files(tmp_path):
    table = random_table(3, n_classes=3)
    model = cw.train(table, "y", cw.RandomForest(n_estimators=3))
    model.save(tmp_path / "m.cw")
    table.write_csv(tmp_path / "t.csv")
    return model, table, (tmp_path / "m.cw", tmp_path / "t.csv")


def test_the_default_is_permutation_importance(files, command):
    model, table, paths = files
    assert command("explain", *paths)[:2] == (0, f"{model.importance(table)}\n")
    found = json.loads(command("explain", *paths, "--json", "--metric", "accuracy")[1])
    assert found == model.importance(table, metric="accuracy").to_dict()


def test_a_table_without_the_target_is_ranked_by_shap(files, command):
    model, table, paths = files
    table.drop("y").write_csv(paths[1])
    _, output, remarks = command("explain", *paths, "--json")
    assert "ranked by SHAP" in remarks
    sizes = np.abs(model.explain(table).values).mean(axis=(0, 2))
    found = {each["feature"]: each["importance"] for each in json.loads(output)["features"]}
    assert found == pytest.approx(dict(zip(model.features, sizes, strict=True)))
    status, _, remarks = command("explain", *paths, "--importance", "permutation")
    assert status == 1
    assert "no column 'y'" in remarks


def test_gain_needs_no_table(files, command):
    model, _, paths = files
    expected = f"{model.importance(method='gain')}\n"
    assert command("explain", paths[0], "--importance", "gain")[:2] == (0, expected)
    assert "Give a table" in command("explain", paths[0])[2]


def test_every_rows_contributions(files, command, tmp_path):
    model, table, paths = files
    frame = pl.read_csv(io.StringIO(command("explain", *paths, "--shap")[1]))
    sums = frame.drop("row", "class").sum_horizontal().to_numpy()
    np.testing.assert_allclose(sums.reshape(-1, 3), model.predict_raw(table), 0, 1e-12)
    assert frame["class"][:4].to_list() == [*model.classes, model.classes[0]]
    command("explain", *paths, "--row", 7, "-o", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == frame.filter(row=7).rows()


def test_one_row(files, command):
    model, table, paths = files
    found = json.loads(command("explain", *paths, "--row", 7, "--tree", 2, "--json")[1])
    assert found["values"] == table.drop("y").row(7, named=True)
    assert [each["raw"] for each in found["outputs"]] == pytest.approx(model.predict_raw(table)[7])
    assert found["path"] == model.explain(table).path(7, 2).to_dicts()
    first, _, heading, *_, last = command("explain", *paths, "--row", 7)[1].splitlines()
    assert (last, found["row"]) == ("That is row 7, counting from 0.", 7)
    label, share = model.predict(table)[7], model.predict_proba(table)[7].max()
    assert (found["prediction"], found["probability"]) == (label, pytest.approx(share))
    assert first == f"Predicted y = {label}, with probability {100 * share:.4g}%"
    assert heading == f"Contributions to the probability of y = {model.predict(table)[7]}"


def test_a_row_is_found_by_its_key(files, command):
    model, table, paths = files
    keyed = table.with_columns(
        key=pl.format("c{}", pl.int_range(pl.len())), number=pl.int_range(pl.len()) + 900
    )
    keyed.write_csv(paths[1])
    expected = command("explain", *paths, "--row", 7)
    assert command("explain", *paths, "--where", "key=c7") == expected
    assert command("explain", *paths, "--where", "number=907") == expected
    found = model.explain(keyed, where={"key": "c7"})
    assert (found.rows, found.to_dict()) == ([7], model.explain(table).to_dict(7))
    for where, message in [("number<902", "2 rows meet that: 0, 1"), ("number=5", "No row meets")]:
        assert message in command("explain", *paths, "--where", where)[2]


def test_dependence_on_two_features(files, command):
    model, table, paths = files
    expected = model.partial_dependence(table, ["x1", "x0"], n_points=3)
    assert (
        command("explain", *paths, "--dependence", "X1,x0", "--n-points", 3)[1] == f"{expected}\n"
    )


def test_dates_are_shown_as_dates(command, tmp_path):
    days = [date(2024, 1, 1) + timedelta(2 * day) for day in range(4)]
    table = pl.DataFrame({"day": days, "y": list("aabb")})
    paths = (tmp_path / "m", tmp_path / "t.csv")
    cw.train(table, "y", cw.CART(pruning="none")).save(paths[0])
    table.write_csv(paths[1])
    assert "day > 2024-01-04  it is 2024-01-07" in command("explain", *paths, "--row", 3)[1]
    assert "\n2024-01-03 " in command("explain", *paths, "--dependence", "day")[1]


def test_names_stay_text(command, tmp_path):
    name, paths = '=<script>, "x"\x1b[2J', (tmp_path / "m.cw", tmp_path / "t.parquet")
    table = pl.DataFrame({name: ["@a", "年龄\n"] * 3, "y": ["=1+1", 'R&D "x"\x1b'] * 3})
    cw.train(table, "y", cw.ID3()).save(paths[0])
    table.write_parquet(paths[1])
    for flags in ([], ["--row", 1], [f"--dependence={name}"]):
        status, output, _ = command("explain", *paths, *flags)
        assert status == 0
        assert '=<script>, "x"\\x1b[2J' in output
        assert "\x1b" not in output
        assert json.dumps(name) in command("explain", *paths, *flags, "--json")[1]
    for flags in ([], ["--shap"], [f"--dependence={name}"]):
        command("explain", *paths, *flags, "-o", tmp_path / "out.csv")
        with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
        assert any(name in cell for cell in cells)
        assert not any(cell.startswith(("=", "@")) for cell in cells)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--row", 300], "row must be from 0 to 299"),
        (["--row", 0, "--tree", 3], "tree must be from 0 to 2"),
        (["--row", 0, "--shap"], "Choose one of --row and --shap"),
        (["--tree", 0], "--tree goes with --row"),
        (["--shap", "--max-rows", 5], "--max-rows goes with --importance or --dependence"),
        (["--importance", "gain", "--metric", "accuracy"], "permutation importance only"),
        (["--dependence", "age"], "'age' is not among the features"),
        (["--shap", "-o", "out.ods"], "written as .csv, .parquet or .xlsx"),
        (["-o", "out.csv", "--json"], "leave out --json"),
    ],
)
def test_mistakes(files, command, flags, message):
    status, output, remarks = command("explain", *files[2], *flags)
    assert (status, output) == (1, "")
    assert message in remarks


def test_the_table_is_not_overwritten(files, command):
    paths = files[2]
    before = paths[1].read_bytes()
    assert command("explain", *paths, "--shap", "-o", paths[1])[0] == 1
    assert paths[1].read_bytes() == before
