import gzip
import json
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.migration import MigrationContext

from longmix_service.store.database import Database
from longmix_service.store.migrate import alembic_config
from tests.service.api import connected, fit, ok, outcome
from tests.service.live import running_service, sqlite_url

STORED = Path(__file__).parent / "stored"


def assert_holds(old, new, where):
    """A later version may add fields, and may differ in rounding."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert_holds(value, new[name], f"{where}.{name}")
    elif isinstance(old, list):
        for position, pair in enumerate(zip(old, new, strict=True)):
            assert_holds(*pair, f"{where}[{position}]")
    else:
        assert new == (pytest.approx(old, rel=1e-6, abs=1e-9) if isinstance(old, float) else old), where


def copy_to_postgres(source_url, url):
    """The same rows at the same revision. The queue's own tables are left behind."""
    database, old, new = Database(url), sa.MetaData(), sa.MetaData()
    with connected(source_url) as source, database.write() as target:
        command.upgrade(alembic_config(target), MigrationContext.configure(source).get_current_revision())
        old.reflect(source)
        new.reflect(target)
        for table in new.sorted_tables:
            rows = source.execute(old.tables[table.name].select()).mappings().all()
            if rows and table.name not in ("alembic_version", "revision", "audit_log"):
                target.execute(table.insert(), rows)
    database.engine.dispose()


@pytest.mark.parametrize("record", sorted(STORED.glob("*.json")), ids=lambda record: record.stem)
def test_an_earlier_versions_database_gives_the_same_answers_and_finishes_its_queue(record, new_database):
    expected = json.loads(record.read_text())
    with new_database() as (folder, url):
        (folder / "longmix.db").write_bytes(gzip.decompress(record.with_suffix(".db.gz").read_bytes()))
        if is_copy := url != sqlite_url(folder):
            copy_to_postgres(sqlite_url(folder), url)
        with running_service(folder, database_url=url) as service:
            client = service.client
            for method, path, body, answer in expected["answers"]:
                assert_holds(answer, ok(client.request(method, path, json=body)), path)
            for model in ok(client.get("/v1/models"))["models"]:
                again = fit(client, model["provenance"]["dataset_id"], model["spec"])["model_id"]
                estimates = [effect["estimate"] for effect in ok(client.get(f"/v1/models/{again}"))["fixed_effects"]]
                assert estimates == pytest.approx([effect["estimate"] for effect in model["fixed_effects"]], rel=1e-4)
            assert is_copy or outcome(client, expected["queued"])["status"] == "succeeded"
