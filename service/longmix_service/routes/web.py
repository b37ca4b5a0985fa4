"""The web page. It is static, and uses the public API like any other client."""

import asyncio
from importlib.resources import files

from fastapi import APIRouter, Request, Response
from starlette.responses import HTMLResponse
from starlette.staticfiles import StaticFiles

from longmix.charts.render import browser_script
from longmix.report.style import STYLE_SOURCE
from longmix_service.store.database import Database

# The report is shown in a frame that inherits this policy, hence its style sheet and its `data:` images.
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; "
    f"style-src 'self' {STYLE_SOURCE}; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)
PAGE = files("longmix_service").joinpath("web/index.html").read_text(encoding="utf-8")
_BUNDLING = asyncio.Lock()

router = APIRouter(include_in_schema=False)
router.mount("/web", StaticFiles(packages=[("longmix_service", "web/assets")]))


@router.get("/")
async def show_page() -> HTMLResponse:
    return HTMLResponse(PAGE, headers={"Content-Security-Policy": POLICY, "Referrer-Policy": "same-origin"})


@router.get("/vega.js")
async def get_vega(request: Request) -> Response:
    """Bundled from an installed package on first use, which takes a second or so."""
    state = request.app.state
    async with _BUNDLING:
        if not hasattr(state, "vega_script"):
            state.vega_script = await state.service.compute(_bundle)
    return Response(state.vega_script, media_type="text/javascript", headers={"Cache-Control": "max-age=3600"})


def _bundle(database: Database) -> str:
    return browser_script()
