"""Several workers must train where the package `lightning` is installed too."""

import pytest

from tests.commands import run

# Ray's own strategy derives from whatever `lightning.pytorch` gives, and is then refused.
WITH_LIGHTNING = """
import sys, types
from unittest.mock import patch

class Other:
    def __init__(self, **_): pass

for name in ("", ".pytorch", ".pytorch.plugins", ".pytorch.plugins.environments"):
    sys.modules[f"lightning{name}"] = module = types.ModuleType(f"lightning{name}")
    module.pytorch = module.strategies = module.callbacks = module
    module.DDPStrategy = module.FSDPStrategy = module.DeepSpeedStrategy = Other
    module.LightningEnvironment = module.Callback = module.Trainer = Other
sys.modules["lightning.pytorch"].__version__ = "2.6.6"

from jobs.runners import loops

with patch("torch.distributed.is_initialized", lambda: True), patch("ray.train.get_context") as own:
    own().get_world_rank.return_value = own().get_local_rank.return_value = 0
    own().get_world_size.return_value = 1
    with patch("ray.train.torch.get_device", lambda: loops.torch.device("cpu")):
        print(type(loops._trainer("32", [], logger=False).strategy).__mro__[1].__module__)
"""


@pytest.mark.slow
def test_the_strategy_is_of_the_trainers_own_package():
    assert run("-c", WITH_LIGHTNING).stdout.strip() == "pytorch_lightning.strategies.ddp"
