"""What a foundry must be told beside the drawing."""

from collections.abc import Sequence

from .etches import Etch
from .marks import reference_of


def order_for(etch: Etch, etches: Sequence[Etch]) -> str:
    """One line of ASCII, as GDSII's text must be."""
    text = f"GDS layer {etch.gds_layer}: layer {etch.layer}, mask {etch.number}: etch {etch.depth_to_order:.3f} nm"
    if etch.depth_as_etched != etch.depth_to_order:
        error = 100 * (etch.depth_as_etched / etch.depth_to_order - 1)
        text += (
            f" (corrected for a measured etch error of {error:+.3g} %, to come out at {etch.depth_as_etched:.3f} nm)"
        )
    if etch.is_mirrored:
        text += ", drawn mirrored for the back side"
    if reference := reference_of(etch, etches):
        text += f", aligned to {reference.gds_layer}"
    return text


def remarks_on(etches: Sequence[Etch], fins: Sequence[int], is_placed: bool) -> list[str]:
    remarks = []
    if all(etch.depth_as_etched == etch.depth_to_order for etch in etches):
        remarks.append("The depths are not corrected for any etch error.")
    else:
        remarks.append("The corrected depths hold only for the process whose error was measured.")
    remarks.append("No opaque coating is drawn. The twin blocks the light outside each layer and each aperture.")
    for etch in etches:
        if etch.number > 1:
            continue
        if etch.faces_output and not etch.is_mirrored:
            remarks.append(
                f"Layer {etch.layer} faces the output, but is drawn as seen from the input. "
                f"To etch it on that side, add it to --mirror."
            )
        if etch.is_mirrored and not etch.faces_output:
            remarks.append(
                f"Layer {etch.layer} is mirrored for the output's side, but in the design it faces the input."
            )
        if not is_placed and (any(etch.offset) or etch.rotation):
            x, y = (each / 1000 for each in etch.offset)
            remarks.append(
                f"Layer {etch.layer} is drawn centred, but the design has it at [{x:.4g} um, {y:.4g} um], turned by "
                f"{etch.rotation:.4g} deg. Unless that is an error of the bench, add --placed."
            )
    remarks += [f"Layer {layer} is left out: it is made of fins, and has no etch masks." for layer in fins]
    return remarks
