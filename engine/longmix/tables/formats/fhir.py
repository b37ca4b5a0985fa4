"""FHIR R4 Observations, from a Bundle or bulk NDJSON. Nothing but COLUMNS is kept, so no name or note is stored.

FHIR forbids nulls, but data warehouses write them for absent elements, and they are read so.
"""

from collections.abc import Iterator
from typing import Any

from longmix.errors import InputError
from longmix.tables.grammar import cell_text

COLUMNS = ("subject", "time", "code", "value", "comparator", "unit")
MARKING_COLUMNS = ("code", "comparator", "unit")
"""Together, these show that a table came from FHIR."""
SKIPPED_STATUSES = ("entered-in-error", "cancelled")
LOINC = "http://loinc.org"


def is_fhir(document: Any) -> bool:
    return isinstance(document, dict) and "resourceType" in document


def observation_rows(resources: list[Any]) -> list[dict[str, Any]]:
    """A row for each result. An Observation with components, such as a blood pressure, has several."""
    entries = list(_entries(resources))
    patients = {url: resource.get("id") for url, resource in entries if resource.get("resourceType") == "Patient"}
    rows = [
        dict(zip(COLUMNS, (_subject(resource, patients), _time(resource), *_result(part)), strict=True))
        for _, resource in entries
        if resource.get("resourceType") == "Observation" and resource.get("status") not in SKIPPED_STATUSES
        for part in _parts(resource)
    ]
    if not rows:
        raise InputError("empty_table", "The FHIR file holds no Observation, other than cancelled or mistaken ones.")
    return rows


def _entries(resources: list[Any], url: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    for resource in resources:
        if resource.get("resourceType") != "Bundle":
            yield url, resource
            continue
        for entry in resource.get("entry") or []:
            yield from _entries([entry.get("resource") or {}], entry.get("fullUrl", ""))


def _parts(observation: dict[str, Any]) -> list[dict[str, Any]]:
    components = observation.get("component") or []
    only_groups_others = (components or observation.get("hasMember") is not None) and _value(observation) is None
    return list(components) if only_groups_others else [observation, *components]


def _subject(observation: dict[str, Any], patients: dict[str, str | None]) -> str | None:
    subject = observation.get("subject") or {}
    if reference := subject.get("reference"):
        return patients.get(reference) or str(reference).partition("/_history/")[0].removeprefix("Patient/")
    return cell_text((subject.get("identifier") or {}).get("value"))


def _time(observation: dict[str, Any]) -> Any:
    # `issued` is when the result was reported, which can be days after the sample was taken.
    period = observation.get("effectivePeriod") or {}
    instant = observation.get("effectiveDateTime") or observation.get("effectiveInstant")
    return instant or period.get("start") or period.get("end")


def _result(part: dict[str, Any]) -> tuple[Any, ...]:
    quantity = part.get("valueQuantity") or {}
    value, comparator = _value(part), quantity.get("comparator")
    if comparator and value is not None:
        value = f"{comparator}{cell_text(value)}"
    return _code(part.get("code") or {}), value, comparator, quantity.get("code") or quantity.get("unit")


def _value(part: dict[str, Any]) -> Any:
    if part.get("valueQuantity"):
        return part["valueQuantity"].get("value")
    if part.get("valueCodeableConcept"):
        return _code(part["valueCodeableConcept"])
    kinds = [key for key in part if key.startswith("value") and part[key] not in (None, {})]
    # A range or a ratio is no single number. Its name stays as a word, so that a fit refuses it and drops nothing.
    return next((kind if isinstance(part[kind], dict) else part[kind] for kind in kinds), None)


def _code(concept: dict[str, Any]) -> Any:
    codings = sorted(concept.get("coding") or [], key=lambda coding: coding.get("system") != LOINC)
    return next((coding["code"] for coding in codings if coding.get("code")), concept.get("text"))
