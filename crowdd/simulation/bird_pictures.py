"""Drawn birds for the demo's tasks, which a visitor can tell apart without knowing birds."""

from base64 import b64encode

import numpy as np

# The colours of the body, the wing and the beak.
PLUMAGE = {
    "blackbird": ("#2b2d35", "#16171c", "#f2a71b"),
    "bluebird": ("#4a8be0", "#2a5fb0", "#3a3a44"),
    "canary": ("#f5cf3a", "#d9a91a", "#e58a4e"),
    "cardinal": ("#d8352f", "#a01f1f", "#f08a3c"),
}
_SKIES = ("#dcebf5", "#e6f0dd", "#f7e9d7", "#e9e4f3")


def picture(bird: str, rng: np.random.Generator) -> str:
    """A data: address of the bird on a branch, in a pose and a place of its own."""
    body, wing, beak = PLUMAGE[bird]
    leaves = "".join(
        f'<ellipse cx="{x}" cy="{y}" rx="26" ry="10" transform="rotate({turn} {x} {y})"/>'
        for x, y, turn in rng.integers((0, 215, -60), (480, 290, 60), size=(9, 3))
    )
    size, facing = rng.uniform(0.8, 1.2), rng.choice((-1, 1))
    crest = '<path d="M22-128 14-165 52-138Z"/>' if bird == "cardinal" else ""
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="480" height="300" viewBox="0 0 480 300">'
        f'<rect width="480" height="300" fill="{rng.choice(_SKIES)}"/>'
        f'<circle cx="{rng.integers(40, 440)}" cy="60" r="34" fill="#fff" opacity=".7"/>'
        f'<g fill="#7fae6b" opacity=".7">{leaves}</g>'
        '<path d="M0 244H480" stroke="#7a5a40" stroke-width="12"/>'
        f'<g transform="translate({rng.integers(170, 310)} 240) '
        f'scale({size * facing:.2f} {size:.2f})" fill="{body}">'
        '<path d="M-8 0-4-30M16 0 12-30" stroke="#5a4636" stroke-width="4"/>'
        f'<path d="M-35-62-112-40-104-22-25-36Z" fill="{wing}"/>'
        '<ellipse cy="-64" rx="58" ry="41" transform="rotate(-24 0 -64)"/>'
        f'<circle cx="42" cy="-112" r="30"/>{crest}'
        f'<path d="M22-84Q20-38-56-44-24-98 22-84Z" fill="{wing}"/>'
        f'<path d="M69-121 96-110 69-102Z" fill="{beak}"/>'
        '<circle cx="52" cy="-118" r="6" fill="#fff"/><circle cx="53" cy="-118" r="4" fill="#111"/>'
        "</g></svg>"
    )
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
