"""Learn a recipe from 60 simulated cooks, most of whom only guess: python examples/tiramisu.py"""

from collections import deque
from pathlib import Path

import numpy as np

from crowdd import LocalProject, Settings, events
from crowdd.simulation.concept_crowd import ExpertCrowd

# Known to the simulated cooks, never to the project.
TRUE_RECIPE = {
    "mascarpone": "T",
    "ladyfingers": "T",
    "espresso": "T",
    "eggs": "T",
    "sugar": "T",
    "cocoa": "T",
    "marsala": "DC",
    "rum": "DC",
    "gelatine": "F",
    "garlic": "F",
}

cooks = ExpertCrowd(TRUE_RECIPE, experts=60, share=0.4, rng=np.random.default_rng(0))
project = LocalProject(Settings.from_toml(Path(__file__).with_suffix(".toml")))

outputs = deque(project.send(cooks.arrivals()))
while outputs:
    match outputs.popleft():
        case events.Query() as query:
            outputs += project.send([cooks.answer(query)])
        case events.Recommendation(configuration=recipe, probability=probability):
            ingredients = ", ".join(name for name, is_set in recipe.items() if is_set)
            print(f"{probability:4.0%}  {ingredients}")
        case events.ProjectFinished(reason=reason, answers=answers):
            print(f"Finished ({reason}) after {answers} answers.")

print("It is a tiramisu." if cooks.satisfied_by(recipe) else "It is not a tiramisu.")
