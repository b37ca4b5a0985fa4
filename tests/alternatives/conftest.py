import json
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def reference():
    return json.loads((Path(__file__).parents[1] / "reference" / "alternatives.json").read_text())


@pytest.fixture
def frame(reference):
    """70 subjects at up to five visits, with gaps, and a response named after each family."""
    return pd.DataFrame(reference["data"])
