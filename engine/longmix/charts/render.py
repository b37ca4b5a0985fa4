"""Vega-Lite as a picture, with no browser. The chart may load nothing."""

import vl_convert

from longmix.charts.vega import VEGA_LITE_VERSION, Chart


def to_svg(chart: Chart) -> str:
    return vl_convert.vegalite_to_svg(chart, vl_version=VEGA_LITE_VERSION, allowed_base_urls=[])


def to_png(chart: Chart, scale: float = 2) -> bytes:
    """`scale` is the number of pixels for each of the chart's own."""
    return vl_convert.svg_to_png(to_svg(chart), scale=scale)


def browser_script() -> str:
    """Vega, Vega-Lite and Vega-Embed in one script, which defines `vegaEmbed`."""
    # The stub requires a snippet, but the function does not.
    return vl_convert.javascript_bundle(vl_version=VEGA_LITE_VERSION)  # type: ignore[call-arg]
