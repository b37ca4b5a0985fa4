"""Charts of a model or a panel, as Vega-Lite. `render` turns them into SVG or PNG."""
