"""How every chart looks."""

INK = "#1c2733"
MUTED = "#5d6b7a"
RULE = "#9aa6b2"
GRID = "#e9edf1"
BLUE = "#1f6aa5"
ORANGE = "#d55e00"
# After Okabe and Ito, whose colours stay distinct under the common kinds of colour blindness.
PALETTE = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6f4c9b", "#5d6b7a")

WIDTH, HEIGHT = 600, 320
PANEL_WIDTH, PANEL_HEIGHT = 330, 230

_LABELS = {
    "labelColor": MUTED,
    "labelFontSize": 11,
    "titleColor": INK,
    "titleFontSize": 12,
    "titleFontWeight": "normal",
}

CONFIG = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "padding": 12,
    "view": {"stroke": None},
    "concat": {"spacing": 32},
    # A label on each of thousands of marks would double an SVG. The chart has a `description` instead.
    "mark": {"aria": False},
    "title": {
        "anchor": "start",
        "color": INK,
        "fontSize": 15,
        "limit": 720,
        "offset": 14,
        "subtitleColor": MUTED,
        "subtitleFontSize": 11.5,
        "subtitleLineHeight": 15,
        "subtitlePadding": 6,
    },
    "axis": {**_LABELS, "domainColor": RULE, "gridColor": GRID, "tickColor": RULE, "titlePadding": 8},
    "legend": {
        **_LABELS,
        "orient": "top",
        "titleOrient": "left",
        "titlePadding": 10,
        "symbolOpacity": 1,
        "offset": 8,
        "columns": 5,
    },
}
