"""ELMo (Peters et al. 2018), frozen: a character CNN under two independent stacks of LSTMs."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from datamodules.batching.sentences import Sentence
from datamodules.errors import InputError
from lightning_modules.encoders.elmo_files import ElmoOptions, cell_group, open_weights
from lightning_modules.encoders.packing import Packing

_SENTENCE_START, _SENTENCE_END, _WORD_START, _WORD_END, _PADDING = range(256, 261)
State = tuple[Tensor, Tensor]
"""A layer's output and cell, each [2 directions, 1, size]."""


class ElmoLayer(nn.Module):
    """An LSTM in each direction with a projected output. Its clipping rules out `nn.LSTM`."""

    def __init__(self, options: ElmoOptions, weight: Tensor, bias: Tensor, output: Tensor) -> None:
        super().__init__()
        self.options = options
        self.weight, self.output = nn.Buffer(weight), nn.Buffer(output)
        self.bias = nn.Buffer(bias[:, None])

    def forward(self, inputs: Tensor, steps: list[int], last: State | None) -> tuple[Tensor, State]:
        """Return the outputs and the longest sentence's last state.

        Inputs and outputs are [2, words, size], as `Packing` lays them out.
        """
        options = self.options
        for_input, for_state = self.weight.chunk(2, dim=1)
        zeros = inputs.new_zeros(2, 1, options.size), inputs.new_zeros(2, 1, options.cell_size)
        state, cell = (part.expand(-1, steps[0], -1) for part in last or zeros)
        outputs = []
        for given in torch.baddbmm(self.bias, inputs, for_input).split(steps, 1):
            count = given.shape[1]
            gates = given.baddbmm(state[:, :count], for_state)
            in_gate, candidate, forget, out_gate = gates.chunk(4, 2)
            # TensorFlow adds 1 to the forget gate, and does not store it.
            cell = (forget + 1).sigmoid() * cell[:, :count] + in_gate.sigmoid() * candidate.tanh()
            cell = cell.clamp(-options.cell_clip, options.cell_clip)
            state = (out_gate.sigmoid() * cell.tanh()) @ self.output
            state = state.clamp(-options.state_clip, options.state_clip)
            outputs.append(state)
        return torch.cat(outputs, 1), (state[:, :1], cell[:, :1])


class Elmo(nn.Module):
    """ELMo's network, with the released weights as buffers."""

    def __init__(self, options: ElmoOptions, weights: Path) -> None:
        super().__init__()
        self.options = options
        with open_weights(weights, options) as file:
            found = {name: torch.from_numpy(file[name][()]).float() for name in options.shapes()}
        if broken := [name for name, weight in found.items() if not weight.isfinite().all()]:
            raise InputError(f"{broken[0]} holds a number that is not finite", weights)
        self.layers = nn.ModuleList()
        for layer in range(options.layers):
            cells = [cell_group(direction, layer) for direction in range(2)]
            both = ([found.pop(f"{c}/{name}") for c in cells] for name in ("W_0", "B", "W_P_0"))
            self.layers.append(ElmoLayer(options, *map(torch.stack, both)))
        for name, weight in found.items():
            self.register_buffer(name, weight)

    def forward(
        self, sentences: Sequence[Sentence], states: Sequence[State] | None = None
    ) -> tuple[Tensor, list[State]]:
        """Return all layers, [words, 1 + layers, 2 * size], and the longest sentence's last states.

        Every sentence starts from `states`, or from zeros. The bidirectional language model's own
        code passes on those of the sentence before.
        """
        max_bytes = self.options.max_characters - 2
        spelt = [
            word
            for sentence in sentences
            for word in (
                (_SENTENCE_START,),
                *(tuple(word.encode()[:max_bytes]) for word in sentence),
                (_SENTENCE_END,),
            )
        ]
        rows = {word: row for row, word in enumerate(dict.fromkeys(spelt))}
        characters = [
            [_WORD_START, *w, _WORD_END, *[_PADDING] * (max_bytes - len(w))] for w in rows
        ]
        tokens = self._embed(characters)[[rows[word] for word in spelt]]  # [words, size]

        packing = Packing([len(sentence) + 2 for sentence in sentences], tokens.device)
        outputs, ended = [packing.pack(tokens)], []
        for index, layer in enumerate(self.layers):
            output, state = layer(outputs[-1], packing.step_sizes, states and states[index])
            outputs.append(output + outputs[-1] if index and self.options.residual else output)
            ended.append(state)
        words = [i for i, w in enumerate(spelt) if w not in ((_SENTENCE_START,), (_SENTENCE_END,))]
        return torch.stack([packing.unpack(output)[words] for output in outputs], dim=1), ended

    def _embed(self, characters: list[list[int]]) -> Tensor:
        """Embed each word from its characters: [words, size]."""
        weight = self.get_buffer
        table = weight("char_embed")
        embedded = table[torch.tensor(characters, device=table.device)].mT  # [words, size, places]
        pooled = [
            functional.conv1d(
                embedded, weight(f"CNN/W_cnn_{i}")[0].permute(2, 1, 0), weight(f"CNN/b_cnn_{i}")
            ).amax(2)
            for i in range(len(self.options.filters))
        ]
        words = getattr(torch, self.options.activation)(torch.cat(pooled, dim=1))

        def linear(inputs: Tensor, group: str, name: str) -> Tensor:
            return inputs @ weight(f"{group}/W_{name}") + weight(f"{group}/b_{name}")

        for group in (f"CNN_high_{index}" for index in range(self.options.highways)):
            # Despite its name, "carry" is the share of the transformed branch.
            share = linear(words, group, "carry").sigmoid()
            words = words.lerp(linear(words, group, "transform").relu(), share)
        return linear(words, "CNN_proj", "proj")
