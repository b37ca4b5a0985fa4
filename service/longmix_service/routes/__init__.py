"""The routes. Each module here has a `router`, which the application includes."""

import pkgutil
from importlib import import_module

from fastapi import APIRouter


def every_router() -> list[APIRouter]:
    return [import_module(f"{__name__}.{module.name}").router for module in pkgutil.iter_modules(__path__)]
