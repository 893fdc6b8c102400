"""Draws the digits, garments and calibration target that stand in where there is no data set."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

Outline = list[tuple[float, float]]

SIDE = 28
FINER = 8
COPIES = 20


def arc(x: float, y: float, width: float, height: float, start: float, end: float) -> Outline:
    angles = np.radians(np.linspace(start, end, 20))
    return list(zip(x + width * np.cos(angles), y + height * np.sin(angles), strict=True))


def mirrored(right_half: Outline) -> Outline:
    return right_half + [(SIDE - x, y) for x, y in reversed(right_half)]


# In pixels, with y down. A digit is strokes of a pen, and a garment is filled.
DIGITS: list[list[Outline]] = [
    [arc(14, 14, 6, 8.5, 0, 360)],
    [[(15, 5), (13, 23)]],
    [[*arc(13.5, 10, 5, 4.5, 200, 380), (8, 21), (22, 20.5)]],
    [arc(13, 9.5, 5, 4, 210, 450) + arc(13, 18, 6, 4.5, 270, 510)],
    [[(10, 6), (7.5, 15), (20, 14.5)], [(18.5, 5.5), (17, 24)]],
    [[(21, 6), (12, 7), (10.5, 13), *arc(13, 18, 5.5, 4.5, 260, 510)]],
]
GARMENTS: list[Outline] = [
    mirrored([(14, 2), (17, 0.5), (23, 3), (25.5, 9), (22, 10.5), (21, 9), (21.5, 27.5)]),
    mirrored([(18.5, 0.5), (19.5, 8), (19.5, 27.5), (15.5, 27.5), (14.3, 9)]),
    mirrored([(16.5, 0.5), (18, 2.5), (22.5, 4.5), (24.5, 15), (25, 26), (22, 26), (21.3, 14), (21, 27)]),
    [(0.5, 16), (8, 13.5), (15, 9), (19, 11.5), (26, 9.5), (27.5, 19.5), (2, 19.5)],
    [(1.5, 7), (26.5, 7), (27.5, 22.5), (0.5, 22.5)],
    [(0.5, 18), (9, 15), (14, 5), (26, 5.5), (27.5, 23), (20, 23), (18, 21.5), (13, 23), (1, 22)],
]
TARGET: list[Outline] = [[(8, 24), (8, 5), (22, 5)], [(8, 14), (17, 14)], [(21, 20), (22, 22)]]


def picture(outlines: list[Outline], pen: float, warp: np.ndarray) -> Image.Image:
    """With no pen, the outlines are filled."""
    canvas = Image.new("L", (SIDE * FINER, SIDE * FINER))
    draw = ImageDraw.Draw(canvas)
    for outline in outlines:
        points = [(x, y) for x, y in ((np.array(outline) - SIDE / 2) @ warp + SIDE / 2) * FINER]
        if pen:
            draw.line(points, fill=255, width=round(pen * FINER), joint="curve")
        else:
            draw.polygon(points, fill=255)
    return canvas.reduce(FINER).point(lambda level: 255 * (level > 127))


def main() -> None:
    folder = Path(__file__).parent
    random = np.random.default_rng(1)
    digits = [
        picture(strokes, random.uniform(2, 3.2), np.eye(2) + random.normal(0, 0.08, (2, 2)))
        for _ in range(COPIES)
        for strokes in DIGITS
    ]
    garments = [
        picture([outline], 0, np.eye(2) + random.normal(0, [[0.05, 0.01], [0.01, 0.05]]))
        for _ in range(COPIES)
        for outline in GARMENTS
    ]
    for name, (first, *rest) in {"digits": digits, "garments": garments}.items():
        first.save(folder / f"{name}.tif", save_all=True, append_images=rest, compression="tiff_deflate")
    np.save(folder / "labels.npy", np.tile(np.arange(6, dtype=np.uint8), COPIES))
    picture(TARGET, 3, np.eye(2)).save(folder / "target.png")


if __name__ == "__main__":
    main()
