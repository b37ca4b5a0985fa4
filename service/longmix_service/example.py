"""The simulated study that `longmix serve --example` offers."""

import json

import longmix
from longmix.tables.table import Table
from longmix_service.callers import DEFAULT_PROJECT
from longmix_service.documents import EXAMPLE_DATASET, EXAMPLE_MODEL, EXAMPLE_SPEC
from longmix_service.store import datasets, models
from longmix_service.store.database import Database


def store(database: Database) -> None:
    """Store the study and its model, each unless an earlier start has."""
    with database.write() as connection:
        if not datasets.exists(connection, EXAMPLE_DATASET):
            packed = datasets.pack(Table.from_frame(longmix.example_study()), "example study")
            datasets.insert(connection, DEFAULT_PROJECT, EXAMPLE_DATASET, packed, inline=False)
    dataset, table = datasets.load(database, DEFAULT_PROJECT, EXAMPLE_DATASET)
    model = models.pack(longmix.fit(table, EXAMPLE_SPEC), dataset, EXAMPLE_MODEL)
    with database.write() as connection:
        if not models.existing(connection, [EXAMPLE_MODEL]):
            models.insert(connection, DEFAULT_PROJECT, None, [model])


def suggestions(url: str) -> str:
    model, post = f"{url}/v1/models/{EXAMPLE_MODEL}", "curl -H 'Content-Type: application/json'"
    fit = {"dataset_id": EXAMPLE_DATASET, "spec": {"formula": "marker ~ years * arm + age + (years | id)"}}
    return f"""

A simulated study is stored, with the model {EXAMPLE_SPEC.formula}.

  The web page   {url}/
  Its report     {model}/report
  The API        {url}/docs

  The model:
    curl {model}
  One patient's trajectory:
    {post} {model}/predictions -d '{{"subjects": ["S001"], "times": [0, 1, 2, 3]}}'
  Another fit:
    {post} -H 'Prefer: wait=30' {url}/v1/fits -d '{json.dumps(fit)}'
"""
