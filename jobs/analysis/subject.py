"""How a page names the model that it describes."""

from jobs.systems import Recipe


def model_name(recipe: Recipe) -> str:
    return f"{recipe.preset} (stand-in: {recipe.stand_in})" if recipe.stand_in else recipe.preset
