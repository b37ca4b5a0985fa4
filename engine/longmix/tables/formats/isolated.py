"""Run a native reader in a process of its own, since a damaged file can crash it or exhaust its memory.

The file goes in on standard input. Out comes an Arrow table, or a refusal as JSON.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from importlib import import_module

from longmix.errors import InputError
from longmix.schemas.dataset import ReadOptions
from longmix.tables.column import Column
from longmix.tables.faults import corrupt, refusing_damage
from longmix.tables.formats.source import Source
from longmix.tables.limits import too_large
from longmix.tables.storage import arrow_table, stream_bytes, stream_table
from longmix.tables.table import Table
from longmix.tables.tidy import tidied

READERS = {
    "excel": ("excel", "read_excel"),
    "xpt": ("statistical", "read_xpt"),
    "sas7bdat": ("statistical", "read_sas7bdat"),
    "stata": ("statistical", "read_stata"),
    "spss": ("statistical", "read_spss"),
}
REFUSED = 65
DEADLINE_SECONDS = 600
BASE_MEMORY_BYTES = 2**30
MEMORY_PER_FILE_BYTE = 200
"""A zipped workbook takes some 30 times its size as Python values; this leaves room for very repetitive ones."""


def read_isolated(format_name: str, source: Source) -> Table:
    arguments = [format_name, source.options.model_dump_json(), str(source.max_bytes)]
    # Thread stacks and allocator arenas would count against the memory limit.
    settings = {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "OPENBLAS_NUM_THREADS": "1",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
    }
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", "longmix.tables.formats.isolated"],
            input=json.dumps(arguments).encode() + b"\n" + source.content,
            capture_output=True,
            env=os.environ | settings,
            timeout=DEADLINE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise corrupt(f"it could not be read in {DEADLINE_SECONDS} seconds") from None
    if child.returncode == 0:
        return Table.from_arrow(stream_table(child.stdout))
    if child.returncode == REFUSED:
        raise InputError(*json.loads(child.stdout))
    if b"memory allocation" in child.stderr or b"MemoryError" in child.stderr:
        raise too_large(source.max_bytes)
    if b"ImportError" in child.stderr or b"ModuleNotFoundError" in child.stderr:
        raise ImportError(child.stderr.decode(errors="replace"))
    raise corrupt(f"it is not a valid {format_name} file")


def read_directly(format_name: str, source: Source) -> Table:
    module, function = READERS[format_name]
    reader = getattr(import_module(f"longmix.tables.formats.{module}"), function)
    with refusing_damage():
        columns: list[Column] = reader(source)
        return tidied(columns, source.options, hand_made=format_name == "excel")


def _limit_resources(n_bytes: int) -> None:
    # Windows has no such limits, and macOS refuses some of them.
    with suppress(ModuleNotFoundError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (n_bytes, n_bytes))


def _main() -> int:
    format_name, options, max_bytes = json.loads(sys.stdin.buffer.readline())
    source = Source(sys.stdin.buffer.read(), ReadOptions.model_validate_json(options), int(max_bytes))
    _limit_resources(BASE_MEMORY_BYTES + min(MEMORY_PER_FILE_BYTE * len(source.content), 10 * source.max_bytes))
    try:
        sys.stdout.buffer.write(stream_bytes(arrow_table(read_directly(format_name, source).columns, coded=True)))
    except InputError as error:
        json.dump([error.code, error.detail], sys.stdout)
        return REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(_main())
