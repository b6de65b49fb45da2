import pytest

from jobs.presets import find_preset
from tests.tiny import SETTINGS


@pytest.fixture
def recipe(tiny_encoder):
    return find_preset("small-sample").updated(SETTINGS | {"encoder": tiny_encoder})


@pytest.fixture(params=["coarse-to-fine", "start-to-end"])
def either_head(recipe, request):
    features = dict.fromkeys(
        ("quotation_features", "gated_features"), request.param != "coarse-to-fine"
    )
    return recipe.updated({"head": request.param, **features})
