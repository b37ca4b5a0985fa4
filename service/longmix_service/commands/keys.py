"""`longmix keys`."""

import sys
from argparse import Namespace

from longmix.errors import InputError
from longmix_service.commands.startup import database_errors_explained, read_settings
from longmix_service.problems import ProblemError
from longmix_service.store import keys
from longmix_service.store.database import Database
from longmix_service.store.migrate import migrate


def run(arguments: Namespace) -> None:
    database = Database(read_settings(arguments).database_url)
    with database_errors_explained():
        migrate(database)
        {"create": _create, "list": _list, "revoke": _revoke}[arguments.action](database, arguments)


def _create(database: Database, arguments: Namespace) -> None:
    """Only the secret goes to standard output, so that a script can capture it."""
    key_id, secret = keys.create(database, arguments.project, arguments.role, arguments.name)
    made = f"Made {key_id} in {database.url.database}: role {arguments.role}, project {arguments.project}"
    print(f"{made}. The key is shown only now.", file=sys.stderr)
    print(secret)


def _list(database: Database, arguments: Namespace) -> None:
    rows = [("id", "project", "role", "created", "revoked", "name")]
    with database.read() as connection:
        for key in keys.every_key(connection):
            revoked = f"{key.revoked_at:%Y-%m-%d}" if key.revoked_at else "no"
            rows.append((key.id, key.project, key.role, f"{key.created_at:%Y-%m-%d}", revoked, key.name))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _revoke(database: Database, arguments: Namespace) -> None:
    try:
        keys.revoke(database, arguments.key_id)
    except ProblemError:
        raise InputError("unknown_key", "There is no key with this id. `longmix keys list` shows them.") from None
    print(f"Revoked {arguments.key_id}.")
