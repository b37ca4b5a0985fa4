"""The simulated study that `longmix serve --example` offers."""

import json

import longmix
from longmix.schemas.spec import Spec
from longmix.tables.table import Table
from longmix_service.callers import DEFAULT_PROJECT
from longmix_service.documents import EXAMPLE_DATASET, EXAMPLE_MODEL, EXAMPLE_SIMPLER_MODEL, EXAMPLE_SITES, EXAMPLE_SPEC
from longmix_service.store import datasets, models
from longmix_service.store.database import Database

SPECS = {
    EXAMPLE_MODEL: EXAMPLE_SPEC,
    EXAMPLE_SIMPLER_MODEL: Spec(formula="marker ~ years * arm + (1 | id)", time="years"),
}


def store(database: Database) -> None:
    """Store the study, a table of its subjects' sites, and two models, each unless an earlier start has."""
    study = Table.from_frame(longmix.example_study())
    subjects = study.column("id").identifiers().levels
    sites = Table.from_rows([{"id": subject, "site": f"site {at % 6 + 1}"} for at, subject in enumerate(subjects)])
    with database.write() as connection:
        for dataset_id, name, table in (
            (EXAMPLE_SITES, "example sites", sites),
            (EXAMPLE_DATASET, "example study", study),
        ):
            if not datasets.exists(connection, dataset_id):
                datasets.insert(connection, DEFAULT_PROJECT, dataset_id, datasets.pack(table, name), inline=False)
    dataset, table = datasets.load(database, DEFAULT_PROJECT, EXAMPLE_DATASET)
    with database.write() as connection:
        missing = SPECS.keys() - models.existing(connection, list(SPECS))
        packed = [models.pack(longmix.fit(table, SPECS[model_id]), dataset, model_id) for model_id in missing]
        models.insert(connection, DEFAULT_PROJECT, None, packed)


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
