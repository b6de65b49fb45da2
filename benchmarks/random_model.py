"""A span resolver with random weights and a random text for it, so that nothing is downloaded."""

import random

import torch
from pytorch_lightning.utilities import move_data_to_device
from transformers import BertConfig, BertModel, BertTokenizer

from benchmarks.timing import DEVICE
from datamodules.batching.coref import Window
from datamodules.corpus import Corpus
from datamodules.document import Document, Mention
from lightning_modules.encoders.transformer import TransformerEncoder
from lightning_modules.span.resolver import SpanResolver
from lightning_modules.span.settings import SpanSettings

_WORDS = [f"w{number}" for number in range(1000)]


def random_resolver(settings: SpanSettings, layers: int = 12, width: int = 768) -> SpanResolver:
    """A span resolver with random weights. By default its encoder has SpanBERT-base's shape."""
    torch.manual_seed(0)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "##s", *_WORDS]
    tokenizer = BertTokenizer(vocab={token: number for number, token in enumerate(tokens)})
    config = BertConfig(
        vocab_size=28_996,
        num_hidden_layers=layers,
        hidden_size=width,
        intermediate_size=4 * width,
        num_attention_heads=12 if width % 64 else width // 64,
    )
    return SpanResolver(settings, TransformerEncoder(BertModel(config), tokenizer), []).to(DEVICE)


def random_document(words: int) -> Document:
    """A random document with LitBank's statistics.

    Sentences have about 25 words, a word has 1.11 subtokens, and one word in 7 is a mention.
    """
    draw = random.Random(0)
    text = [draw.choice(_WORDS) + ("s" if place % 9 == 0 else "") for place in range(words)]
    sentences, first = [], 0
    while first < words:
        sentences.append(tuple(text[first : first + 1 + int(draw.gammavariate(1.5, 16))]))
        first += len(sentences[-1])
    mentions = [Mention(word, word) for word in range(0, words, 7)]
    chains = tuple(tuple(mentions[number::30]) for number in range(min(30, len(mentions))))
    speakers = tuple(str(word // 100 % 2) for word in range(words))
    return Document("random", tuple(sentences), chains, speakers=speakers)


def whole_window(resolver: SpanResolver, document: Document) -> Window:
    data = resolver.datamodule(Corpus("random", {}, "", True))
    return move_data_to_device(data.window(document, data.segmenter.segments(document)), DEVICE)
