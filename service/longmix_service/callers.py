"""Who makes a request, and what each role may do."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Role: TypeAlias = Literal["write", "read", "aggregate", "monitor"]

DEFAULT_PROJECT = "default"

# The roles that may use a route, by the least role that the route needs.
ADMITTED: dict[Role, tuple[Role, ...]] = {
    "write": ("write",),
    "read": ("write", "read"),
    "aggregate": ("write", "read", "aggregate"),
    "monitor": ("monitor",),
}


@dataclass(frozen=True, slots=True)
class Caller:
    project: str
    role: Role
    key_id: str | None = None
    """None while the service has no keys."""

    def may(self, role: Role) -> bool:
        return self.key_id is None or self.role in ADMITTED[role]


LOCAL_USER = Caller(DEFAULT_PROJECT, "write")
