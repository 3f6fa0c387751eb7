"""One quick use of each dependency. It runs in a folder that holds weather.csv."""

import sys
import warnings
from pathlib import Path

import dask.dataframe as dd
from distributed import Client

import clearwood as cw
from clearwood.cli.main import main
from clearwood.estimators import C45Classifier
from clearwood.runtime.threads import thread_count


def run(command: str) -> None:
    if main(command.split()):
        sys.exit(f"Failed: clearwood {command}")


warnings.simplefilter("ignore", cw.ClearwoodWarning)
run("train weather.csv --target play --model c45 -o play.cw")
model, table = cw.load("play.cw"), cw.read_table("weather.csv")
truth = table["play"].to_list()

table.write_excel("weather.xlsx")
table.write_parquet("weather.parquet")
Path("wide.csv").write_text(table.write_csv(separator=";"), "utf-16")
for source in ("weather.csv", "weather.xlsx", "weather.parquet", "wide.csv", table.to_pandas()):
    assert model.predict(source).tolist() == truth, source
Path("tiny.arff").write_text("@relation r\n@attribute x {a,b}\n@data\nb\n")
assert cw.read_table("tiny.arff")["x"].to_list() == ["b"]

for form in ("sql", "sql --dialect duckdb", "sql --dialect duckdb --layout tables", "onnx"):
    run(f"export play.cw --to {form} --check weather.csv")
run("show play.cw -o tree.png")
run("report play.cw weather.csv -o report.html")
assert model.explain(table).to_shap().values.shape[0] == len(truth)
assert thread_count(None, 10**9) >= 1

numbers = table.select("temperature", "humidity").to_pandas()
assert C45Classifier().fit(numbers, truth).score(numbers, truth) > 0.5

with Client(
    processes=False, n_workers=2, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
):
    frame, forest = (
        dd.from_pandas(table.to_pandas(), npartitions=2),
        cw.RandomForest(n_estimators=2),
    )
    assert cw.train(frame, "play", forest).n_trees == 2
    assert model.predict(frame).compute().tolist() == truth
