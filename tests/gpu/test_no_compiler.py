"""On CUDA, torch gives a `bmm` with an inner size of 1 to Triton, which needs a C compiler."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import BertConfig

from lightning_modules.span.fastcoref import FCorefHead, LingMessHead
from lightning_modules.span.head import HeadInputs
from lightning_modules.span.settings import SpanSettings
from tests.gpu.recipes import NAMES, tiny_recipe
from tests.jobs.trials.resuming import trained
from tests.lightning_modules.span.random_heads import random_case, scores_and_gradients
from tests.tiny import STORIES, document, write_corpus

aten = torch.ops.aten


class OuterProducts(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.shapes = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func in (aten.matmul.default, aten.einsum.default):  # whole, under inference mode
            with self:
                return func.decompose(*args, **kwargs or {})
        if func.overloadpacket is aten.bmm and args[0].shape[2] == 1:
            self.shapes.add((args[0].shape, args[1].shape))
        return func(*args, **kwargs or {})


def test_the_watch_sees_inference_and_backward_passes():
    rows, weight = torch.ones(2, 1, 3), torch.ones(2, 3, 4, requires_grad=True)
    with OuterProducts() as backward:
        (rows @ weight).sum().backward()
    with OuterProducts() as inference, torch.inference_mode():
        rows.mT @ rows
    assert (backward.shapes, inference.shapes) == (
        {((2, 3, 1), (2, 1, 4))},
        {((2, 3, 1), (2, 1, 3))},
    )


@pytest.mark.parametrize("name", NAMES)
def test_no_system_multiplies_so(name, stored_inputs, tmp_path):
    recipe = tiny_recipe(name, epochs=3 if "stanford" in name else 1)  # through each stage
    if recipe.corpus == "stories":
        documents = [STORIES[0], document("title", "Ann", [[(0, 0)]])]
        recipe = recipe.updated({}, str(write_corpus(tmp_path / "short", documents, documents)))
    with OuterProducts() as seen:
        trained(recipe, tmp_path / "out")
    assert seen.shapes == set()


@pytest.mark.parametrize("kind", [FCorefHead, LingMessHead])
def test_nor_do_fastcorefs_heads_with_one_span(kind, gpu):
    inputs = HeadInputs(8, 2, encoder_config=BertConfig(hidden_size=8))
    head, (_, *one_word) = kind(SpanSettings(ffnn_size=4), inputs).cuda(), random_case(0, "cuda")
    with OuterProducts() as seen:
        scores, _ = scores_and_gradients(kind.__call__, head, *one_word)
    assert (len(scores.spans), seen.shapes) == (1, set())
