"""The tables behind the reference results, in the category order that each program was given."""

import polars as pl
from shared_data import SHARED

import clearwood as cw


def table_of(run):
    path = SHARED / run["file"]
    if path.suffix == ".arff":
        return cw.read_table(path)
    columns = [*run["attributes"], {"name": run["target"], "values": run["classes"]}]
    types = {each["name"]: pl.Enum(each["values"]) if each["values"] else float for each in columns}
    return pl.read_csv(path, schema_overrides=types)


def train_like(run, learner):
    table = table_of(run)
    features = [attribute["name"] for attribute in run["attributes"]]
    task = "classification" if run["classes"] else "regression"
    return cw.train(table, run["target"], learner, features=features, task=task), table
