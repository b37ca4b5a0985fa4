"""The `longmix` command. Only the standard library is loaded until the arguments have been read."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import get_args

from longmix_service.callers import DEFAULT_PROJECT, Role

BAD_INPUT = 2
INTERRUPTED = 130
ALLOCATIONS_BETWEEN_SCANS = 100_000


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if arguments.command in ("serve", "worker"):
        from longmix_service.children import forkserver

        forkserver.start()
    elif argv is None:
        # A short command would spend a quarter of its time scanning its imports for cycles, as it loads and as it ends.
        gc.set_threshold(ALLOCATIONS_BETWEEN_SCANS)
        atexit.register(gc.freeze)

    from longmix.errors import InputError

    try:
        import_module(f"longmix_service.commands.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except InputError as error:
        print(f"longmix: {error}", file=sys.stderr)
        return BAD_INPUT
    except OSError as error:
        print("longmix", *filter(None, [error.filename, error.strerror or error]), sep=": ", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="longmix", description="Mixed models for repeated biomarker measurements.")
    commands = parser.add_subparsers(dest="command", required=True)
    settings = "Further settings come from LONGMIX_ environment variables; see docs/deployment.md."

    serve = commands.add_parser("serve", help="run the API, the web page and workers", epilog=settings)
    serve.add_argument("--host", help="address to listen on (127.0.0.1); any but this machine's needs a key")
    serve.add_argument("--port", type=int, help="port to listen on (8000); 0 picks a free one")
    serve.add_argument("--workers", type=int, help="long fits to run at once; 0 is the API alone")
    serve.add_argument(
        "--example", action="store_true", help="store a simulated study and its model, and say what to try"
    )

    worker = commands.add_parser("worker", help="run workers alone", epilog=settings)
    worker.add_argument("--workers", type=int, help="long fits to run at once")

    _add_fit_arguments(commands.add_parser("fit", help="fit a model to a file, with no server"))
    _add_key_actions(commands.add_parser("keys", help="create, list and revoke API keys", epilog=settings))
    return parser


def _add_fit_arguments(fit: argparse.ArgumentParser) -> None:
    fit.add_argument("file", type=Path, help="CSV, JSON, Parquet, Excel, SAS, Stata or SPSS")
    fit.add_argument("--json", action="store_true", help="print the model document as JSON")
    extent = fit.add_mutually_exclusive_group()
    extent.add_argument("--by", metavar="COLUMN", help="fit the model to each biomarker that this column names")
    extent.add_argument("--report", type=Path, metavar="FILE", help="also write a report, as one HTML page")

    spec = fit.add_argument_group("the model", "These override the same fields of --spec.")
    spec.add_argument("--formula", help='as in lme4: "y ~ t + (t | id)"')
    spec.add_argument("--spec", type=Path, metavar="FILE", help="a JSON file with any fields of the spec")
    spec.add_argument("--subject", metavar="COLUMN", help="the participant")
    spec.add_argument("--time", metavar="COLUMN", help="continuous time")
    spec.add_argument("--visit", metavar="COLUMN", help="the scheduled visit")
    spec.add_argument("--method", help="reml, ml, gee or fixed_effects")
    spec.add_argument("--df", help="satterthwaite or kenward_roger")
    spec.add_argument("--correlation", help="of the residuals, such as car1, ar1 or unstructured")
    spec.add_argument(
        "--where",
        dest="keep",
        action="append",
        default=[],
        metavar="COLUMN=VALUE",
        help="rows to keep; may be repeated",
    )
    spec.add_argument("--family", help="gaussian, gamma, poisson, negative_binomial, binomial or beta")

    reading = fit.add_argument_group("reading the file", "None is needed unless a refusal asks for it.")
    reading.add_argument("--format", help="csv, json, parquet, excel, xpt, sas7bdat, stata or spss")
    reading.add_argument("--encoding", help="such as cp1252")
    reading.add_argument("--delimiter", help="one character, or tab")
    reading.add_argument("--decimal", metavar="MARK", help=". or ,")
    reading.add_argument("--date-order", metavar="ORDER", help="dmy, mdy or ymd")
    reading.add_argument("--sheet", metavar="NAME", help="the worksheet")
    reading.add_argument("--header-row", type=int, metavar="N", help="the row of column names, counting from 1")
    reading.add_argument("--missing", action="append", metavar="CELL", help="a further missing value; may be repeated")
    reading.add_argument("--text-columns", action="append", metavar="COLUMN", help="keep as text; may be repeated")


def _add_key_actions(keys: argparse.ArgumentParser) -> None:
    actions = keys.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", help="make a key and print it, once; from then on every request needs one")
    create.add_argument("--project", default=DEFAULT_PROJECT, help="whose data it reaches (%(default)s)")
    create.add_argument("--role", choices=get_args(Role), default="write", help="what it may do (%(default)s)")
    create.add_argument("--name", default="", help="who or what holds it")
    actions.add_parser("list", help="show the keys, without their secrets")
    actions.add_parser("revoke", help="withdraw a key at once").add_argument("key_id", help="as `keys list` shows it")
