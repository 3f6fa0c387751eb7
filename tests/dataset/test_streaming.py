"""A table read in batches gives the model file of the same table in memory."""

import pickle

import polars as pl
import pytest

import clearwood as cw
from clearwood.dataset import streaming
from clearwood.io import scan as scanning
from clearwood.io.tables import open_table

pytestmark = pytest.mark.filterwarnings("ignore::clearwood.ClearwoodWarning")
LEARNERS = [
    cw.GradientBoosting(n_estimators=8, subsample=0.7, validation_fraction=0.2),
    cw.GradientBoosting(n_estimators=3, max_bins=400, class_weight={"k0": 0, "k1": 2}),
    cw.RandomForest(n_estimators=3),
]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(streaming, "_CELLS_PER_BATCH", 1)
    monkeypatch.setattr(scanning, "_ROWS_PER_READ", 700)
    monkeypatch.setattr("clearwood.io.read.CHARACTERS_PER_BATCH", 20_000)


def trained(source, learner, **roles):
    return pickle.dumps(cw.train(source, "y", learner, weight="w", **roles))


@pytest.mark.parametrize("learner", LEARNERS, ids=["sampled", "fine", "forest"])
@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_a_file_a_folder_and_a_pattern(awkward_table, form, learner, tmp_path, monkeypatch):
    table = pl.from_pandas(awkward_table(3, 3000))
    if form == "csv":  # another spelling that is the commoner only at first, and a late decimal
        words = pl.Series(["Brown"] * 300 + ["brown"] * 1200 + ["red"] * 1500)
        table = table.with_columns(colour=words, size=pl.Series(["1", "2"] * 1499 + ["2.5"] * 2))
    whole, folder = tmp_path / f"whole.{form}", tmp_path / "parts"
    folder.mkdir()
    getattr(table, f"write_{form}")(whole)
    for number, part in enumerate(table.iter_slices(260)):
        getattr(part, f"write_{form}")(folder / f"part.{number}.{form}")
    (folder / "_metadata").write_text("not a table")
    wanted = trained(whole, learner)
    monkeypatch.setattr(streaming, "LARGE_FILE_BYTES", 0)
    for source in (whole, folder, str(folder / f"*.{form}")):
        assert trained(source, learner) == wanted


def test_a_lazy_frame_with_a_validation_table(awkward_table):
    table = pl.from_pandas(awkward_table(0, 3000))
    lazy, learner = table.lazy().filter(pl.col("serial") > 500), LEARNERS[0].__class__(max_depth=2)
    given = {"validation": table[:500]}
    assert trained(lazy, learner, **given) == trained(lazy.collect(), learner, **given)


def test_other_learners_read_a_folder_whole(awkward_table, tmp_path, command):
    table = pl.from_pandas(awkward_table(2))
    for number, part in enumerate(table.iter_slices(500)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    assert trained(tmp_path, cw.C45()) == trained(table, cw.C45())
    flags = "--target", "y", "--model", "boost", "--n-estimators", 2
    assert "Accuracy on the training rows" in command("train", tmp_path, *flags)[2]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no Parquet or CSV files"),
        ({"a.csv": "x,y\n1,2\n", "b.csv": "z,y\n1,2\n"}, "other columns"),
        ({"a.parquet": "PAR1\x15damaged"}, "Cannot read the table"),
        ({"a.parquet": "PAR1"}, "Cannot read the table"),
    ],
)
def test_a_folder_of_the_wrong_things(files, message, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(cw.ClearwoodError, match=message):
        cw.train(tmp_path, "y", LEARNERS[0])


def parts_of(folder, files):
    for name, columns in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(columns, str):
            (folder / name).write_text(columns)
        else:
            pl.DataFrame(columns).write_parquet(folder / name)
    return folder


def columns_of(source, **options):
    table = open_table(source, **options)
    return {name: table.stored(name).to_list() for name in table.names}


@pytest.mark.parametrize("pattern", ["", "*/*"])
def test_only_subfolders_add_columns_and_never_replace_one(tmp_path, pattern):
    files = {"k=1/x=5/a.parquet": {"x": [1], "y": [2]}, "k=20/x=5/a.parquet": {"x": [3], "y": [4]}}
    folder = parts_of(tmp_path / "run=7" / "y=0", files)
    source = folder / pattern / "*" if pattern else folder
    assert columns_of(source) == {"x": [1, 3], "y": [2, 4], "k": [1, 20]}


def test_parquet_parts_as_programs_leave_them(tmp_path):
    files = {
        "0.parquet": {"x": [1], "word": [None]},
        "1.parquet": {"word": ["a"], "x": [2.5]},
        "README.txt": "About this table",
        "_SUCCESS": "",
    }
    assert columns_of(parts_of(tmp_path, files)) == {"x": [1, 2.5], "word": [None, "a"]}
    with pytest.raises(cw.ClearwoodError, match=r"2\.parquet, column 'x' has another type"):
        open_table(parts_of(tmp_path, {"2.parquet": {"word": ["a"], "x": ["3"]}}))


def test_the_types_of_an_empty_part_do_not_count(tmp_path):
    empty = {"x": pl.Series([], dtype=pl.String)}
    files = {"0.parquet": empty, "1.parquet": {"x": [1, 2]}, "2.parquet": empty}
    assert columns_of(parts_of(tmp_path, files)) == {"x": [1, 2]}


@pytest.mark.parametrize("dtype", [pl.Date, pl.Duration])
def test_times_in_one_part_do_not_become_numbers(tmp_path, dtype):
    files = {"0.parquet": {"x": [1]}, "1.parquet": {"x": pl.Series([5]).cast(dtype)}}
    with pytest.raises(cw.ClearwoodError, match="another type"):
        open_table(parts_of(tmp_path, files))


@pytest.mark.parametrize("categorical", [[], ["code"]])
def test_csv_parts_as_programs_leave_them(tmp_path, categorical):
    files = {
        "k=a/0.csv": "x,code\n" + "1,1234\n" * 12_000,
        "k=a/1.csv": "x,code\n",
        "k=b/2.csv": "code,x\n0123,2\n",
    }
    columns = columns_of(parts_of(tmp_path, files), categorical=categorical)
    assert [values[-2:] for values in columns.values()] == [[1, 2], ["1234", "0123"], ["a", "b"]]


def test_a_mistake_is_reported_in_its_own_file(tmp_path):
    numbers = "x,y\n" + "".join(f"{row}.5,1\n" for row in range(150))
    with pytest.raises(cw.ClearwoodError, match=r"line 152 of .*b\.csv, column 'x': 'oops'"):
        open_table(
            parts_of(tmp_path, {"a.csv": numbers, "b.csv": numbers + "oops,1\n", "c.csv": numbers})
        )
