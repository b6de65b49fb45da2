import random

import pytest
import torch

from benchmarks.plain_bilstm import plain_bilstm
from lightning_modules.encoders.bilstm import BiLstmLayer, HighwayBiLstm
from lightning_modules.encoders.lstm import CharacterCnn, ScalarMix
from lightning_modules.encoders.recurrence import Recurrence
from tests.tiny import needs_gpu


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_packed_and_plain_bilstms_give_the_same_outputs_and_gradients(device):
    for seed in range(12):
        draw = random.Random(seed)
        torch.manual_seed(seed)
        lengths = [draw.randint(1, 9) for _ in range(seed)] or [1]
        lstm = HighwayBiLstm(5, 4, layers=1 + seed % 3, dropout=0).to(device, torch.float64)
        for weight in lstm.parameters():
            torch.nn.init.normal_(weight, std=0.5)
        words = torch.randn(sum(lengths), 5).to(device, torch.float64).requires_grad_()
        results = [
            (outputs, torch.autograd.grad(outputs.exp().sum(), [words, *lstm.parameters()]))
            for outputs in (lstm(words, lengths), plain_bilstm(lstm, words, lengths))
        ]
        torch.testing.assert_close(*results)


def test_the_written_backward_pass_is_right_under_dropout():
    torch.manual_seed(0)
    shapes = (2, 7, 6), (2, 2, 6), (2, 2, 1, 2)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    mask = torch.tensor([[[2, 0], [2, 2], [0, 2]], [[0, 2], [2, 0], [2, 2]]], dtype=torch.float64)
    assert torch.autograd.gradcheck(Recurrence.apply, (*inputs, mask, [3, 2, 1, 1]))


def test_each_gate_starts_orthonormal():
    layer = BiLstmLayer(5, 4, dropout=0)
    for gate in torch.cat([layer.input_weight, layer.state_weight], dim=1).chunk(3, dim=2):
        torch.testing.assert_close(gate.mT @ gate, torch.eye(4).expand(2, 4, 4))


def test_a_longer_word_beside_it_does_not_change_a_words_characters():
    torch.manual_seed(0)
    cnn, counts = CharacterCnn(9, 4, 8), torch.tensor([0, 1, 4, 6, 12])
    characters = torch.randint(1, 10, (5, 12)) * (torch.arange(12) < counts[:, None])
    alone = [cnn(row[None, :n], n[None]) for row, n in zip(characters, counts, strict=True)]
    torch.testing.assert_close(cnn(characters, counts), torch.cat(alone))


def test_the_mix_starts_as_the_layers_mean():
    layers = torch.tensor([[[1.0, 0], [2, 0], [6, 3]]])
    torch.testing.assert_close(ScalarMix(3)(layers), torch.tensor([[3.0, 1]]))
