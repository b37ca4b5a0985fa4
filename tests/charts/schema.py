"""The Vega-Lite schema, as Altair ships it. Altair's own validator would take seconds for each chart."""

import json
from functools import cache
from importlib.resources import files
from urllib.parse import quote

import jsonschema_rs


@cache
def _validator():
    def as_uri(node):
        """The schema's references hold characters such as `<`, which a strict validator wants escaped."""
        return node | {"$ref": quote(node["$ref"], safe="#/")} if "$ref" in node else node

    text = files("altair").joinpath("vegalite/v6/schema/vega-lite-schema.json").read_text(encoding="utf-8")
    return jsonschema_rs.Draft7Validator(json.loads(text, object_hook=as_uri), validate_formats=False)


def validate(chart):
    _validator().validate(json.loads(json.dumps(chart, allow_nan=False)))
