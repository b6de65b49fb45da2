import math
import random

import pytest
import torch
from torch.nn.functional import logsigmoid

from lightning_modules.span import pair_scorer
from lightning_modules.span.head import HeadInputs
from lightning_modules.span.pruning import prune
from lightning_modules.span.scores import Scores
from lightning_modules.span.settings import SpanSettings
from lightning_modules.span.start_to_end import StartToEndHead
from tests.lightning_modules.span.random_heads import NEVER, random_case, scores_and_gradients
from tests.tiny import needs_gpu


def plain_form(head, words, window):
    """One span and one pair at a time, over the head's weights."""
    mentions, pairs, layout = head.mentions, head.pairs, window.layout
    ratio = head.settings.top_span_ratio
    as_start, as_end, as_inside = mentions.roles(words).chunk(3, dim=1)
    candidates = words.new_full((len(words), len(mentions.widths)), NEVER)
    for start, room in enumerate(layout.words_to_sentence_end.tolist()):
        for end in range(start, start + min(room, len(mentions.widths))):
            hidden = as_start[start] + as_end[end] + 0.3 * as_inside[start : end + 1].sum(0)
            score = mentions.output((hidden + mentions.widths[end - start]).relu())[0]
            candidates[start, end - start] = score + mentions.priors[end - start]
    starts, ends = prune(candidates, max(math.floor(ratio * len(words) + 1e-9), 1))

    spans = [range(s, e + 1) for s, e in zip(starts.tolist(), ends.tolist(), strict=True)]
    shares = [pairs.attention(words[span])[:, 0].softmax(0) for span in spans]
    vectors = [
        pairs.span(torch.cat([words[span[0]], words[span[-1]], share @ words[span]]))
        for span, share in zip(spans, shares, strict=True)
    ]
    mention_log_probs = [logsigmoid(candidates[span[0], len(span) - 1]) for span in spans]
    links = words.new_full((len(spans), len(spans)), NEVER)
    for later, vector in enumerate(vectors):
        for earlier, other in enumerate(vectors[:later]):
            features = plain_features(layout, spans, shares, later, earlier)
            if pairs.quotations:
                own, theirs = (layout.quotations[spans[at][0]] for at in (later, earlier))
                near = [bool(own and theirs and own == theirs + step) for step in (0, 1, 2)]
                features = torch.cat([features, features.new_tensor([*near, not (own or theirs)])])
            direct = pairs.direct + (pairs.gate(vector) if pairs.gate else 0)
            hidden = pairs.sides(vector).chunk(2)[0] + pairs.sides(other).chunk(2)[1]
            hidden = hidden + features @ pairs.features + pairs.genre[layout.genre]
            score = pairs.output(hidden.relu())[0] + features @ direct
            score = score + pairs.bilinear(vector) @ other / math.sqrt(len(other))
            score = (
                score
                + mention_log_probs[later]
                + mention_log_probs[earlier]
                - pairs.novelty(vector)[0]
            )
            links[later, earlier] = score
    links, antecedents = links.topk(min(pairs.limit, len(spans)))
    links = torch.cat([links.new_zeros(len(spans), 1), links], dim=1)
    return Scores(
        starts=starts,
        ends=ends,
        mentions=candidates[starts, ends - starts],
        antecedents=antecedents,
        links=links,
        word_vectors=words,
        span_vectors=torch.stack(vectors),
        candidates=candidates,
    )


def plain_features(layout, spans, shares, later, earlier):
    anaphor, antecedent, spellings = spans[later], spans[earlier], layout.spellings.tolist()
    sentences = layout.words_to_sentence_end[antecedent[0] : anaphor[0]].tolist().count(1)

    def found(span, other):
        theirs = {spellings[word] for word in spans[other]}
        return shares[span][[spellings[word] in theirs for word in spans[span]]].sum()

    discrete = [
        math.log(later - earlier) - 3,
        2 / (later - earlier),
        math.log(1 + sentences) - 2,
        sentences == 0,
        sentences == 1,
        layout.segments[anaphor[0]] == layout.segments[antecedent[0]],
        layout.speakers[anaphor[0]] == layout.speakers[antecedent[0]],
        bool(set(anaphor) & set(antecedent)),
        spellings[anaphor[0]] == spellings[antecedent[0]],
        spellings[anaphor[-1]] == spellings[antecedent[-1]],
    ]
    repeated, covered = found(later, earlier), found(earlier, later)
    soft = torch.stack([repeated, covered, repeated * covered])
    return torch.cat([soft.new_tensor([float(value) for value in discrete]), soft])


def random_head(seed):
    draw = random.Random(seed)
    settings = SpanSettings(
        max_span_width=[30, 4, 1][seed % 3],
        max_top_antecedents=[3, 50][seed % 2],
        top_span_ratio=draw.choice([0.3, 0.5]),
        quotation_features=seed % 2,
        gated_features=seed > 2,
        ffnn_size=16,
        feature_size=4,
        dropout=0,
    )
    head = StartToEndHead(settings, HeadInputs(8, 2))
    for weight in head.parameters():
        torch.nn.init.normal_(weight, std=0.5)  # large enough for every part to matter
    return head


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("seed", [1, 2, 3, 4, 9])
def test_it_gives_the_spans_scores_and_gradients_of_the_plain_form(seed, device, monkeypatch):
    monkeypatch.setattr(pair_scorer, "_CPU_ROWS", 5)  # several blocks, the last one short
    _, words, layout, mentions = random_case(seed, device)
    case = random_head(seed).to(device), words, layout, mentions
    ours, our_gradients = scores_and_gradients(StartToEndHead.__call__, *case)
    plain, plain_gradients = scores_and_gradients(plain_form, *case)

    used = plain.links[:, 1:] != NEVER
    assert ours.antecedents[used].tolist() == plain.antecedents[used].tolist()
    for part in ("starts", "ends", "candidates", "mentions", "links", "span_vectors"):
        torch.testing.assert_close(getattr(ours, part), getattr(plain, part), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(our_gradients, plain_gradients, atol=1e-3, rtol=1e-3)


def test_every_weight_gets_a_gradient():
    head = random_head(3)
    _, gradients = scores_and_gradients(StartToEndHead.__call__, head, *random_case(3)[1:])
    names = ["words", *dict(head.named_parameters())]
    assert [
        name for name, gradient in zip(names, gradients, strict=True) if not gradient.any()
    ] == []
