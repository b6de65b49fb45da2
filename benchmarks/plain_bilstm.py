"""The highway BiLSTM computed the usual way: padded, a direction at a time, under autograd.

It uses a `HighwayBiLstm`'s weights and none of its code, so it is both the tests' oracle and
the benchmark's baseline. It has no dropout.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence, unpad_sequence

from lightning_modules.encoders.bilstm import HighwayBiLstm


def plain_bilstm(lstm: HighwayBiLstm, words: Tensor, lengths: list[int]) -> Tensor:
    for depth, layer in enumerate(lstm.layers):
        sentences = list(words.split(lengths))
        forward = _direction(layer, 0, sentences)
        backward = [s.flip(0) for s in _direction(layer, 1, [s.flip(0) for s in sentences])]
        outputs = torch.cat([torch.cat(forward), torch.cat(backward)], dim=1)
        if depth:
            gate = lstm.gates[depth - 1](outputs).sigmoid()
            outputs = gate * outputs + (1 - gate) * words
        words = outputs
    return words


def _direction(layer: nn.Module, side: int, sentences: list[Tensor]) -> list[Tensor]:
    own = dict(layer.named_parameters())
    weight = torch.cat([own["input_weight"][side], own["state_weight"][side]])
    state, cell = own["initial"][:, side].expand(-1, len(sentences), -1)
    states = []
    for words in pad_sequence(sentences):
        gates = torch.cat([words, state], 1) @ weight + own["bias"][side]
        in_gate, out_gate, candidate = gates.chunk(3, 1)
        in_gate = in_gate.sigmoid()
        cell = (1 - in_gate) * cell + in_gate * candidate.tanh()
        state = out_gate.sigmoid() * cell.tanh()
        states.append(state)
    return unpad_sequence(torch.stack(states), torch.tensor([len(s) for s in sentences]))
