import json
import os
import subprocess
import sys

import polars as pl
import pytest
from shared_data import EXAMPLES

import clearwood as cw

LOAN, MELON = EXAMPLES / "loan.csv", EXAMPLES / "watermelon2.csv"


def in_new_process(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, **options)


@pytest.fixture
def loan_model(tmp_path):
    cw.train(LOAN, "类别", cw.ID3()).save(tmp_path / "loan.cw")
    return tmp_path / "loan.cw"


def test_train_show_predict_evaluate(command, tmp_path):
    model, predictions = tmp_path / "melon.cw", tmp_path / "out.csv"
    status, tree, remarks = command(
        "train", MELON, "--target", "好瓜", "--model", "id3", "-o", model
    )
    assert status == 0
    assert "17 rows. Classification of 好瓜: 否 (9), 是 (8)\n6 category columns" in remarks
    assert command("show", model) == (0, tree, "")
    assert json.loads(command("show", model, "--json")[1]) == cw.load(model).to_dict()

    assert command("predict", model, MELON, "--proba", "-o", predictions) == (0, "", "")
    assert command("predict", model, MELON, "--proba")[1] == predictions.read_text(encoding="utf-8")
    table = pl.read_csv(predictions)
    assert table.columns == ["prediction", "p_否", "p_是"]
    assert table["prediction"].to_list() == pl.read_csv(MELON)["好瓜"].to_list()
    assert json.loads(command("evaluate", model, MELON, "--json")[1])["confusion"] == [
        [9, 0],
        [0, 8],
    ]


def test_the_books_pruning_example(command):
    status, output, _ = command(
        *("train", EXAMPLES / "watermelon2-train.csv", "--target", "好瓜", "--model", "id3"),
        *("--features", "脐部,色泽,根蒂", "敲声", "纹理", "触感", "--classes", "是,否"),
        *(
            "--validation",
            EXAMPLES / "watermelon2-valid.csv",
            "--pruning",
            "pre",
            "--folds",
            2,
            "--json",
        ),
    )
    figures = json.loads(output)
    assert (status, figures["leaves"], figures["validation"]) == (0, 3, {"accuracy": 5 / 7})
    assert len(figures["cross_validation"]["folds"]) == 2


def test_gains(command):
    output = command("gains", LOAN, "--target", "类别", "--splits")[1]
    assert "entropy 0.971, Gini 0.480" in output
    assert "有自己的房子  0.420" in output
    figures = json.loads(
        command("gains", MELON, "--target", "好瓜", "--where", "纹理=清晰", "--json")[1]
    )
    assert [round(row["gain"], 3) for row in figures["features"]].count(0.458) == 3


def test_names_with_commas_and_labels_that_look_like_formulas(command, tmp_path):
    path, model = tmp_path / "table.csv", tmp_path / "model.cw"
    labels = ["=1+1", "+", "-1", "@x"]
    pl.DataFrame({"size, cm": [1, 2, 3, 4], "y": labels}).write_csv(path)
    arguments = ("--target", "y", "--features", "size, cm", "--pruning", "none", "-o", model)
    assert command("train", path, *arguments, "--class-weight", "=1+1=2")[0] == 0
    assert command("predict", model, path)[1].split() == ["prediction", "'=1+1", "+", "-1", "'@x"]
    command("predict", model, path, "-o", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["prediction"].to_list() == labels


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("a,y\n1,u\n2,v\n", ["--target", "z"], "no column 'z'"),
        ("", ["--target", "y"], "empty"),
        ("a,y\n", ["--target", "y"], "no rows"),
        ("a,y\n1,u\n2,v,3\n4,u\n", ["--target", "y"], "ine 3"),
        ("a,y\n1,u\n2,v\n", [], "--target"),
        ("a,y\n1,u\n2,v\n", ["--target", "y", "--max-depth", "deep"], "--max-depth"),
        ("a,y\n1,u\n2,v\n", ["--target", "y", "--cp", "-1"], "cp must be"),
        ("a,y\n1,u\n2,v\n", ["--target", "y", "--folds", "9"], "folds must be"),
        (
            "a,y\n1,u\n2,v\n",
            ["--target", "y", "--model", "id3", "--max-surrogates", "1"],
            "not an option",
        ),
        ("a,y\n1,u\n2,v\n", ["--target", "y", "--class-weight", "u"], "CLASS=WEIGHT"),
    ],
)
def test_a_mistake_gives_one_message_and_keeps_the_old_model(
    command, tmp_path, content, arguments, message
):
    (tmp_path / "table.csv").write_text(content)
    (tmp_path / "model.cw").write_text("old")
    status, output, remarks = command(
        "train", tmp_path / "table.csv", *arguments, "-o", tmp_path / "model.cw"
    )
    assert (status != 0, output, remarks.count("error:")) == (True, "", 1)
    assert message in remarks.splitlines()[-1]
    assert (tmp_path / "model.cw").read_text() == "old"


def test_inputs_are_never_overwritten_and_bad_files_are_named(command, loan_model, tmp_path):
    assert "overwrite an input" in command("predict", loan_model, LOAN, "-o", loan_model)[2]
    assert (
        "a table's name" in command("train", LOAN, "--target", "类别", "-o", tmp_path / "a.csv")[2]
    )
    for name, maker in (("a.svg", "clearwood show"), ("a.sql", "clearwood export")):
        assert maker in command("train", LOAN, "--target", "类别", "-o", tmp_path / name)[2]
        assert not (tmp_path / name).exists()
    assert "no folder" in command("train", LOAN, "--target", "类别", "-o", tmp_path / "a/b.cw")[2]
    assert "not a Clearwood model" in command("predict", LOAN, loan_model)[2]
    assert "Cannot read the model" in command("show", tmp_path / "absent.cw")[2]
    assert "lacks 4 columns" in command("predict", loan_model, MELON)[2]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numba", "llvmlite", "numpy", "polars", "sklearn"}),
        (["train", "--help"], {"numba", "llvmlite", "numpy", "polars", "sklearn"}),
        (["gains", str(LOAN), "--target", "类别"], {"numba", "sklearn", "pandas"}),
        (["train", str(LOAN), "--target", "类别"], {"sklearn", "pandas"}),
    ],
)
def test_only_what_is_needed_is_imported(arguments, unwanted):
    program = (
        f"from clearwood.cli.main import *; assert not main({arguments!a}); print(*sys.modules)"
    )
    done = in_new_process("-c", program, check=True)
    assert not unwanted & set(done.stdout.decode(errors="replace").splitlines()[-1].split())


def test_a_terminal_that_is_not_utf8(loan_model):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = in_new_process("-m", "clearwood", "show", loan_model, env=environment, check=True)
    assert b"\\u6709" in done.stdout
