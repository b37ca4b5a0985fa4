"""The report's style sheet, and a Content-Security-Policy that admits it and the report's own images only."""

import base64
import hashlib
from importlib.resources import files

STYLE = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
STYLE_SOURCE = f"'sha256-{base64.b64encode(hashlib.sha256(STYLE.encode()).digest()).decode()}'"
POLICY = f"default-src 'none'; img-src data:; style-src {STYLE_SOURCE}; base-uri 'none'; form-action 'none'"
