"""Random span heads with random inputs."""

import random

import torch

from datamodules.batching.coref import Window, WordLayout
from lightning_modules.span.coarse_to_fine import CoarseToFineHead
from lightning_modules.span.head import HeadInputs
from lightning_modules.span.loss import coreference_loss, gold_chains, mention_loss
from lightning_modules.span.lstm_settings import GloveSettings
from lightning_modules.span.settings import SpanSettings

NEVER = -torch.inf


def random_case(seed, device="cpu"):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    kind, value_size = (SpanSettings, 0) if seed < 24 else (GloveSettings, 5)
    settings = kind(
        max_span_width=draw.choice([1, 4, 30]),
        max_top_antecedents=draw.choice([3, 50]),
        top_span_ratio=draw.choice([0.4, 1.0]),
        coref_depth=1 + seed % 3,
        ffnn_depth=1 + seed % 2,
        word_match=seed % 4 == 1,
        link_mention_scores=draw.choice(["logit", "log-probability"]),
        ffnn_size=16,
        feature_size=4,
        dropout=0,
    )
    head = CoarseToFineHead(settings, HeadInputs(8, 2, value_size))
    for weight in head.parameters():
        torch.nn.init.normal_(weight, std=0.3)  # large enough for every part to matter
    lengths = [draw.randint(1, 25) for _ in range(1 + seed % 7)] if seed else [1]
    room = torch.tensor([left for length in lengths for left in range(length, 0, -1)])
    positions = torch.arange(len(room))
    fields = room, positions // 20, positions // 7 % 3, positions % 5, torch.tensor(seed % 3)
    fields += ((positions // 6 + 1) * (positions % 6 > 1),)  # quotations
    mentions = [(w, w + draw.randrange(min(r, 2)), draw.randint(1, 3)) for w, r in enumerate(room)]
    return (
        head.to(device),
        torch.randn(len(room), 8 + value_size).to(device).requires_grad_(),
        WordLayout(*(field.to(device) for field in fields)),
        torch.tensor(mentions, device=device),
    )


def window_of(layout, mentions=None, given=None):
    unread = {"tokens": None, "document": None, "singletons": True}
    return Window(layout=layout, mentions=mentions, given=given, **unread)


def scores_and_gradients(forward, head, words, layout, mentions):
    scores = forward(head, words, window_of(layout, mentions))
    chains = gold_chains(scores, mentions)
    loss = coreference_loss(scores, chains) + mention_loss(scores, chains)
    return scores, torch.autograd.grad(loss, [words, *head.parameters()])
