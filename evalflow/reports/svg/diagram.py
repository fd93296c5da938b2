"""A path diagram. Points are complex numbers: x + yj."""

from itertools import pairwise

from evalflow.core.wording import number, p_value
from evalflow.reports.svg.layers import Node, arrange
from evalflow.reports.svg.marks import NO_DATA, finite, label, safe, title
from evalflow.reports.text import shortened, visible
from evalflow.result.figures import Arrow, Diagram

# In pixels.
_GAP = 150  # between columns
_TIGHT_GAP = 105  # where that keeps the diagram whole on paper
_BOX_HEIGHT = 38
_BOX_SLOT = 132  # room for a box and its error term
_PASS_SLOT = 50
_ERROR_RISE = 58
_ERROR_RADIUS = 11
_LONGEST = 22  # characters of a name
# For one effect and its causes, on a phone.
_NARROW_GAP = 76
_NARROW_SLOT = 52
_NARROW_LONGEST = 14
_ROOM = {"phone": 360, "page": 690, "screen": 1080}  # in pixels
_LEAST_SCALE = 0.85  # at which the smallest text has 9 pixels
_MOST_IN_ONE = 25  # variables; the arrows among more cannot be followed
_DASHED_ABOVE = 0.05  # the customary level of significance

Curve = tuple[complex, complex, complex, complex]  # a cubic Bézier segment


def draw_diagram(diagram: Diagram) -> str:
    """A diagram is never shrunk until it cannot be read. Where it does not fit, each effect is drawn by itself."""
    if not diagram.variables:
        return NO_DATA
    if len(diagram.variables) > _MOST_IN_ONE:
        return _by_effect(diagram, "")
    drawing, width = _Drawing(diagram, _GAP, _LONGEST).svg()
    if width * _LEAST_SCALE > _ROOM["page"]:
        tight, tight_width = _Drawing(diagram, _TIGHT_GAP, _LONGEST).svg()
        if tight_width * _LEAST_SCALE <= _ROOM["page"]:
            drawing = tight
            width = tight_width
    needs = next((size for size, room in _ROOM.items() if width * _LEAST_SCALE <= room), None)
    if needs == "phone":
        return drawing
    return (
        (f'<div class="from-{needs}">{drawing}</div>' + _by_effect(diagram, f" below-{needs}"))
        if needs
        else _by_effect(diagram, "")
    )


def _by_effect(diagram: Diagram, visibility: str) -> str:
    drawings = []
    for effect in diagram.variables:
        if arrows := [each for each in diagram.arrows if each.target == effect and not each.two_headed]:
            errors = {effect: diagram.errors[effect]} if effect in diagram.errors else {}
            variables = [*(each.source for each in arrows), effect]
            part = Diagram(title=f"Causes of {effect}", variables=variables, arrows=arrows, errors=errors)
            drawings.append(_Drawing(part, _NARROW_GAP, _NARROW_LONGEST, box_slot=_NARROW_SLOT).svg()[0])
    # A two-headed arrow at an effect joins its error term, as the whole diagram shows.
    ends = {name: f"error of {safe(name)}" if name in diagram.errors else safe(name) for name in diagram.variables}
    correlations = [
        f"{ends[each.source]} ↔ {ends[each.target]}: {_short(each.value)}" for each in diagram.arrows if each.two_headed
    ]
    note = f'<p class="note">Correlations. {"; ".join(correlations)}.</p>' if correlations else ""
    return f'<div class="effects{visibility}">{"".join(drawings)}{note}</div>'


class _Drawing:
    def __init__(self, diagram: Diagram, gap: int, longest: int, box_slot: int = _BOX_SLOT) -> None:
        self.diagram = diagram
        self.names = shortened(diagram.variables, longest)
        edges = [(arrow.source, arrow.target) for arrow in diagram.arrows if not arrow.two_headed]
        columns, self.routes = arrange(diagram.variables, edges)
        self.half_width = max(len(visible(name)) for name in self.names.values()) * 3.9 + 12
        self.centres = dict[Node, complex]()
        for at, column in enumerate(columns):
            slots = [box_slot if isinstance(node, str) else _PASS_SLOT for node in column]
            for place, node in enumerate(column):
                y = sum(slots[:place]) + slots[place] / 2 - sum(slots) / 2
                self.centres[node] = complex(at * (2 * self.half_width + gap), y + 18 * (node in diagram.errors))
        self.obstacles = [
            self.centres[name] + complex(side * self.half_width * 0.8, 0)
            for name in diagram.variables
            for side in (-1, 0, 1)
        ]
        self.obstacles += [self._error(name) + shift for name in diagram.errors for shift in (0, 24 + 26j)]

    def svg(self) -> tuple[str, float]:
        """The drawing, and its width."""
        paths = [(arrow, self._arc(arrow) if arrow.two_headed else self._route(arrow)) for arrow in self.diagram.arrows]
        traced = [[_along(curve, step / 12) for curve in curves for step in range(13)] for _, curves in paths]
        parts = [_arrow(arrow, curves) for arrow, curves in paths]
        parts += map(self._variable, self.diagram.variables)
        for place, (arrow, curves) in enumerate(paths):
            others = [point for at, points in enumerate(traced) if at != place for point in points]
            parts.append(self._coefficient(arrow, curves, others))
        corners = [
            centre + side * complex(self.half_width, _BOX_HEIGHT / 2)
            for centre in self.centres.values()
            for side in (-1, 1)
        ]
        points = [*corners, *self.obstacles, *(point for points in traced for point in points)]
        left = min(each.real for each in points) - 20
        top = min(each.imag for each in points) - 20
        width = max(each.real for each in points) + 20 - left
        height = max(each.imag for each in points) + 16 - top
        drawing = (
            f'<svg class="diagram" role="img" aria-label="{safe(self.diagram.title)}" '
            f'viewBox="{left:.0f} {top:.0f} {width:.0f} {height:.0f}" '
            f'style="max-width:{width:.0f}px">{"".join(parts)}</svg>'
        )
        return drawing, width

    def _error(self, name: str) -> complex:
        return self.centres[name] - _ERROR_RISE * 1j

    def _route(self, arrow: Arrow) -> list[Curve]:
        """Straight between columns, and level through those that it passes."""
        route = self.routes[arrow.source, arrow.target]
        points = [self._port(arrow.source, route[1], 1)]
        points += [self.centres[node] + side * self.half_width for node in route[1:-1] for side in (-0.6, 0.6)]
        points.append(self._port(arrow.target, route[-2], -1))
        curves = list[Curve]()
        last = len(points) - 2
        for place, (start, end) in enumerate(pairwise(points)):
            third = (end - start) / 3
            curves.append(
                (start, start + (third.real if place else third), end - (third if place == last else third.real), end)
            )
        return curves

    def _port(self, name: str, towards: Node, side: int) -> complex:
        """Arrows share a side of a box in the order in which they leave it, so that their heads stay apart."""
        ends = [route[::side] for route in self.routes.values()]
        others = sorted((route[1] for route in ends if route[0] == name), key=lambda node: self.centres[node].imag)
        offset = ((others.index(towards) + 0.5) / len(others) - 0.5) * _BOX_HEIGHT
        return self.centres[name] + complex(side * (self.half_width + 1), offset)

    def _arc(self, arrow: Arrow) -> list[Curve]:
        """Outside the first column for exogenous variables; otherwise the bow that keeps clearest of the boxes."""
        names = (arrow.source, arrow.target)
        start, end = (
            self._error(name) if name in self.diagram.errors else self.centres[name] - self.half_width - 1
            for name in names
        )
        if not any(name in self.diagram.errors for name in names):
            bow = -28 - abs(end - start) * 0.26
            return [(start, start + bow, end + bow, end)]
        across = (end - start) / abs(end - start) * 1j
        options = list[Curve]()
        for size in (50, -50, 90, -90, self.half_width * 1.5 + 70, -self.half_width * 1.5 - 70, 220, -220):
            first = start + across * size + (end - start) * 0.1
            second = end + across * size - (end - start) * 0.1
            options.append((_towards(start, first), first, second, _towards(end, second)))
        boxes = self.obstacles[: 3 * len(self.diagram.variables)]
        return [max(options, key=lambda curve: min(_clearance(_along(curve, at / 16), boxes, 42) for at in range(17)))]

    def _variable(self, name: str) -> str:
        centre = self.centres[name]
        x = round(centre.real)
        y = round(centre.imag)
        corner = f'x="{x - self.half_width:.0f}" y="{y - _BOX_HEIGHT // 2}"'
        box = f'{corner} width="{2 * self.half_width:.0f}" height="{_BOX_HEIGHT}"'
        parts = f'<rect {box} rx="3"/>' + label(name, x, y + 4, "mid variable", short=self.names[name])
        if name not in self.diagram.errors:
            return parts
        value = self.diagram.errors[name]
        top = y - _ERROR_RISE
        hover = title(f"error of {name}: {number(value)}")
        return (
            f'{parts}<circle cx="{x}" cy="{top}" r="{_ERROR_RADIUS}">{hover}</circle>'
            f'<path d="M{x},{top + _ERROR_RADIUS}V{y - _BOX_HEIGHT // 2 - 1}" marker-end="url(#head)"/>'
            + label("e", x, top + 4, "mid name")
            + label(_short(value), x + 8, top + 29, "halo")
        )

    def _coefficient(self, arrow: Arrow, curves: list[Curve], other_arrows: list[complex]) -> str:
        middle_first = sorted(range(len(curves)), key=lambda place: abs(place - len(curves) // 2))
        spots = [
            _along(curves[place], share) for place in middle_first for share in (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8)
        ]
        spot = max(spots, key=lambda at: _clearance(at, self.obstacles, 36) + _clearance(at, other_arrows, 20))
        self.obstacles.append(spot)
        return label(_short(arrow.value), round(spot.real), round(spot.imag) + 4, "mid halo count")


def _arrow(arrow: Arrow, curves: list[Curve]) -> str:
    corners = [
        f"{point.real:.0f},{point.imag:.0f}" for point in (curves[0][0], *(p for each in curves for p in each[1:]))
    ]
    heads = 'marker-end="url(#head)"'
    if arrow.two_headed:
        heads += ' marker-start="url(#head)"'
    weak = ' class="weak"' if finite(arrow.p_value) and arrow.p_value > _DASHED_ABOVE else ""
    hover = f"{arrow.source} {'↔' if arrow.two_headed else '→'} {arrow.target}: {number(arrow.value)}"
    hover += "" if arrow.p_value is None else f", p {p_value(arrow.p_value)}"
    return f'<path d="M{corners[0]}C{" ".join(corners[1:])}" {heads}{weak}>{title(hover)}</path>'


def _along(curve: Curve, share: float) -> complex:
    rest = 1 - share
    return rest**3 * curve[0] + 3 * rest**2 * share * curve[1] + 3 * rest * share**2 * curve[2] + share**3 * curve[3]


def _towards(centre: complex, point: complex) -> complex:
    """The point on the rim of an error term."""
    return centre + (point - centre) / abs(point - centre) * (_ERROR_RADIUS + 1)


def _clearance(point: complex, others: list[complex], enough: float) -> float:
    return min([enough, *(abs(point - other) for other in others)])


def _short(value: float | None) -> str:
    if not finite(value):
        return ""
    return f"{value:z.2f}" if abs(value) < 100 else number(value)
