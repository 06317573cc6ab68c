"""The peers plot: a panel of bars for each measure, from zero on a linear scale."""

from html import escape

from .figures import number

_WIDTH, _LABELS, _BARS, _LINE, _MARGIN = 720, 180, 440, 22, 20

# It has a background of its own, so it stays legible on a page whose theme is not the system's.
_STYLE = """
svg { --paper: #ffffff; --ink: #1f2328; --ours: #0969da; --peer: #8c959f; }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #e6edf3; --ours: #58a6ff; --peer: #6e7681; }
}
text { font: 13px system-ui, sans-serif; fill: var(--ink, #1f2328); }
.title { font-weight: 600; font-size: 14px; }
.paper { fill: var(--paper, #ffffff); }
.ours { fill: var(--ours, #0969da); }
.peer { fill: var(--peer, #8c959f); }
line { stroke: var(--ink, #1f2328); }
"""
_CAPTION = (
    "Shorter is better. Bars are medians, lines span the quartiles. Each panel has its scale."
)


def _bar(name, figure, y, scale):
    low, high = (_LABELS + value * scale for value in figure.quartiles)
    kind = "ours" if name.startswith("hookstead") else "peer"
    width = max(figure.median * scale, 1)
    return (
        f'<text x="{_LABELS - 10}" y="{y}" text-anchor="end">{escape(name)}</text>'
        f'<rect class="{kind}" x="{_LABELS}" y="{y - 12}" width="{width:.1f}" height="15"/>'
        f'<line x1="{low:.1f}" x2="{high:.1f}" y1="{y - 4.5}" y2="{y - 4.5}"/>'
        f'<text x="{high + 8:.1f}" y="{y}">{number(figure.median)} {figure.unit}</text>'
    )


def draw(panels):
    shapes, y = [], _MARGIN + 12
    for title, figures in panels.items():
        heading = escape(title[0].upper() + title[1:])
        shapes.append(f'<text class="title" x="{_MARGIN}" y="{y}">{heading}</text>')
        scale = _BARS / max(figure.quartiles[1] for figure in figures.values())
        for name, figure in sorted(figures.items(), key=lambda item: item[1].median):
            y += _LINE
            shapes.append(_bar(name, figure, y, scale))
        y += _LINE + 16

    height = y + _MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}">',
        "<title>hookstead beside its peers</title>",
        f"<style>{_STYLE}</style>",
        f'<rect class="paper" width="{_WIDTH}" height="{height}" rx="8"/>',
        *shapes,
        f'<text x="{_MARGIN}" y="{y}">{_CAPTION}</text>',
        "</svg>\n",
    ]
    return "\n".join(lines)
