"""Write the database that every later version must still open, and what its models answered.

python -m tests.service.stored.make

The files stand for users' databases. Once a version is released, never write its files again.
"""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from longmix import __version__
from tests.service.api import SPEC, biomarkers, fit, ok, study, submit, upload
from tests.service.live import running_service

FOLDER = Path(__file__).parent
PREDICTION = {
    "rows": [{"id": id_, "years": 0.5, "visit": "Month 6", "arm": "treated", "exposure": 2} for id_ in ("S001", "new")]
}
SPECS = [
    SPEC | {"formula": "log(marker) ~ ns(years, 2) * arm + within(exposure) + (years | id)"},
    SPEC | {"formula": "marker ~ years + (1 | id)", "residual": {"correlation": "car1"}, "df": "kenward_roger"},
    SPEC | {"formula": "marker ~ visit + arm", "subject": "id", "visit": "visit", "residual": {"correlation": "ar1"}},
    SPEC | {"formula": "marker ~ years + (1 | id) + (1 | visit)", "subject": "id"},
    SPEC | {"formula": "marker ~ 1 + (1 | id)", "exposure_response": {"exposure": "exposure", "curve": "emax"}},
    SPEC | {"formula": "high ~ years + (1 | id)", "family": "binomial"},
    SPEC | {"censoring": {"lower_limit": float(study().marker.quantile(0.2))}},
    SPEC | {"method": "gee"},
    SPEC | {"method": "fixed_effects"},
]


def main():
    with tempfile.TemporaryDirectory() as folder:
        with running_service(folder) as service:
            client = service.client
            dataset_id = upload(client, study()[study().id < "S041"])
            paths = [f"/v1/models/{fit(client, dataset_id, spec)['model_id']}" for spec in SPECS]
            panel = f"/v1/fits/{fit(client, upload(client, biomarkers(3)), by='analyte')['id']}/results"
            asked = [("POST", f"{path}/predictions", PREDICTION) for path in paths]
            asked += [("GET", path, None) for path in (*paths, f"{paths[0]}/diagnostics", panel)]
            answers = [
                [method, path, body, ok(client.request(method, path, json=body))] for method, path, body in asked
            ]
            service.stop()
        with running_service(folder, "--workers", "0") as service:
            queued = submit(service.client, dataset_id)
            service.stop()
        with closing(sqlite3.connect(Path(folder) / "longmix.db")) as database:
            database.execute("VACUUM INTO ?", [f"{folder}/compact.db"])
        (FOLDER / f"{__version__}.db.gz").write_bytes(gzip.compress(Path(folder, "compact.db").read_bytes(), mtime=0))
    (FOLDER / f"{__version__}.json").write_text(json.dumps({"queued": queued, "answers": answers}) + "\n")


if __name__ == "__main__":
    main()
