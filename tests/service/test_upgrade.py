import gzip
import json
from pathlib import Path

import pytest

from tests.service.api import ok, outcome
from tests.service.live import running_service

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


@pytest.mark.parametrize("record", sorted(STORED.glob("*.json")), ids=lambda record: record.stem)
def test_an_earlier_versions_database_gives_the_same_answers_and_finishes_its_queue(record, tmp_path):
    (tmp_path / "longmix.db").write_bytes(gzip.decompress(record.with_suffix(".db.gz").read_bytes()))
    expected = json.loads(record.read_text())
    with running_service(tmp_path) as service:
        for method, path, body, answer in expected["answers"]:
            assert_holds(answer, ok(service.client.request(method, path, json=body)), path)
        assert outcome(service.client, expected["queued"])["status"] == "succeeded"
