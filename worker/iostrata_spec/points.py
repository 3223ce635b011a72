"""Where trials run, and what each is compared with."""

from collections.abc import Collection, Sequence

from iostrata_spec.layers.base import Layer
from iostrata_spec.model import LayerId, Spec
from iostrata_spec.stack import Stack


class Point(Spec):
    """A place to measure: one layer, or several members driven together."""

    key: str
    title: str
    layers: list[LayerId]
    through_scratch: bool
    # The key of its reference.
    against: str | None = None
    # For a layer on several devices, the key of one of them alone.
    against_one: str | None = None
    # Each of its trials has a fresh volume, snapshot or cache.
    first_touch: bool = False
    # Set for a reference in a sweep. Builds whose points have the same one share its trials.
    signature: str | None = None


def default_measured(stack: Stack) -> list[str]:
    return [layer.id for layer in stack.bottom_up if layer.traits.measurable]


def find_points(stack: Stack, measured: Collection[str], through_scratch: bool, writes: bool) -> list[Point]:
    """The points, each after its references."""
    points: dict[str, Point] = {}

    def takes_scratch(layers: Sequence[Layer]) -> bool:
        return all(each.traits.provides == "device" and not each.traits.measured_as_found for each in layers)

    def add(layers: Sequence[Layer], scratch: bool, with_reference: bool = True) -> str:
        # Like is compared with like: where one side cannot take a scratch filesystem, both are measured raw.
        extra = through_scratch and not scratch and takes_scratch(layers)
        key = "+".join(layer.id for layer in layers) + ("@raw" if extra else "")
        if key in points and (points[key].against or not with_reference):
            return key
        against = against_one = None
        if with_reference and (reference := _reference(layers, stack, measured)):
            # Making a filesystem would use up the first touch.
            if scratch and (not takes_scratch(reference) or _has_first_touch(layers, stack, writes)):
                add(layers, scratch=False)
            if not scratch or takes_scratch(reference):
                if len(reference) > len(layers):
                    against_one = add(reference[:1], scratch, scratch == through_scratch)
                against = add(reference, scratch, scratch == through_scratch)
        title = _title(layers, stack) + (", raw" if extra else "")
        ids = [layer.id for layer in layers]
        if with_reference and not scratch and _has_first_touch(layers, stack, writes):
            first, steady = ("cold", "warm") if layers[0].kind == "cache" else ("first touch", "steady")
            points[f"{key}@first"] = Point(
                key=f"{key}@first",
                title=f"{title}, {first}",
                layers=ids,
                through_scratch=False,
                against=against,
                first_touch=True,
            )
            title += f", {steady}"
        points[key] = Point(
            key=key,
            title=title,
            layers=ids,
            through_scratch=scratch,
            against=against,
            against_one=against_one,
        )
        return key

    chosen = [layer for layer in stack.bottom_up if layer.id in measured]
    # A device that is one of several under a measured layer is covered by their trials together.
    references = [_reference([layer], stack, measured) for layer in chosen]
    covered = {lower.id for members in references if len(members) > 1 for lower in members}
    spare = {
        pv.id
        for group in stack.layers
        if group.traits.provides == "group" and stack.above(group)
        for pv in stack.beneath(group)
        if not pv.on
    }
    for layer in chosen:
        if layer.id not in covered | spare:
            add([layer], through_scratch and takes_scratch([layer]))
    for layer in chosen:
        if not any(layer.id in point.layers for point in points.values()) and not (layer.id in spare and points):
            add([layer], through_scratch and takes_scratch([layer]))
    return list(points.values())


def _has_first_touch(layers: Sequence[Layer], stack: Stack, writes: bool) -> bool:
    chunk_bytes = layers[0].first_touch_bytes(stack)
    return len(layers) == 1 and chunk_bytes is not None and (writes or chunk_bytes == 0)


def _reference(layers: Sequence[Layer], stack: Stack, measured: Collection[str]) -> list[Layer]:
    """The nearest measured layers beneath, if they can be driven together."""
    while True:
        each_beneath = [stack.devices_beneath(layer) for layer in layers]
        if not all(each_beneath):
            return []
        layers = list({lower.id: lower for beneath in each_beneath for lower in beneath}.values())
        stacked = any(lower in layers for layer in layers for lower in stack.all_beneath(layer))
        if stacked or len({layer.traits.provides for layer in layers}) > 1:
            return []
        if any(layer.id in measured for layer in layers):
            return list(layers)


def _title(layers: Sequence[Layer], stack: Stack) -> str:
    if len(layers) == 1:
        return stack.title(layers[0])
    kinds = {layer.traits.title for layer in layers}
    return f"{kinds.pop() if len(kinds) == 1 else 'Member'} × {len(layers)}, together"
