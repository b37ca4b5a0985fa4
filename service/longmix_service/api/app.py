"""The ASGI application."""

import warnings
from functools import cache, partial

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware

import longmix
from longmix_service import routes
from longmix_service.api import errors, openapi
from longmix_service.api.gate import Gate, RequestLog
from longmix_service.api.service import Service
from longmix_service.api.shortcut import PredictionShortcut


def create_app(service: Service) -> FastAPI:
    # FastAPI silences this warning while it builds a validator, but ours are built later, on first use.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    middleware = [
        Middleware(RequestLog),
        Middleware(Gate, service=service),
        Middleware(PredictionShortcut, service=service),
    ]
    if origins := service.settings.cors_origins:
        cors = Middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["Authorization", "Idempotency-Key", "Prefer", "X-Request-Id"],
            expose_headers=["Location", "Retry-After", "X-Request-Id", "X-Total-Count"],
        )
        middleware.insert(1, cors)
    app = FastAPI(
        title="longmix",
        summary="Mixed models for repeated biomarker measurements",
        description=openapi.DESCRIPTION,
        version=longmix.__version__,
        docs_url=None,
        redoc_url=None,
        middleware=middleware,
        exception_handlers={HTTPException: errors.handle, RequestValidationError: errors.handle},
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        # Its log records would quote request bodies.
        telemetry={"tracing": False, "metrics": False, "logs": False, "operation_spans": False},
    )
    app.state.service = service
    for router in routes.every_router():
        app.include_router(router)
    app.openapi = cache(partial(openapi.complete, app))  # type: ignore[method-assign]
    return app
