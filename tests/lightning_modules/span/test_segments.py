import random

import pytest
from tokenizers import ByteLevelBPETokenizer
from transformers import PreTrainedTokenizerFast

from datamodules.batching.coref import CorefDataModule
from datamodules.batching.segments import Segmenter
from datamodules.batching.sharding import evaluation_batches, training_batches
from datamodules.corpus import Corpus
from datamodules.document import Document
from lightning_modules.encoders.transformer import load_tokenizer
from tests.tiny import WORDS, document


@pytest.fixture(scope="module")
def tokenizer(tiny_encoder):
    return load_tokenizer(str(tiny_encoder))


def texts(tokenizer, text, max_length):
    segmenter = Segmenter(tokenizer, max_length)
    tokens = segmenter.pad(segmenter.segments(document("d", text)))
    rows = zip(tokens.token_ids, tokens.attention_mask.bool(), strict=True)
    return [" ".join(tokenizer.convert_ids_to_tokens(ids[mask].tolist())) for ids, mask in rows]


def test_capitals_survive_a_tokenizer_without_settings(tokenizer):
    assert texts(tokenizer, "Ann left", 9) == ["[CLS] Ann left [SEP]"]


def test_segments_end_at_a_sentence_else_at_a_word_else_inside_it(tokenizer):
    assert texts(tokenizer, "Ann left . | Bob met Eva xy . | qrstuv", 6) == [
        "[CLS] Ann left . [SEP]",
        "[CLS] Bob met Eva [SEP]",
        "[CLS] x ##y . [SEP]",
        "[CLS] q ##r ##s ##t [SEP]",
        "[CLS] ##u ##v [SEP]",
    ]


def test_special_tokens_in_a_text_are_plain_words_and_escapes_are_undone(tokenizer):
    assert texts(tokenizer, "[SEP] -LRB- /.", 20) == ["[CLS] [ S ##E ##P ] ( . [SEP]"]


def test_a_word_that_the_tokenizer_turns_into_nothing_keeps_its_place(tokenizer):
    assert texts(tokenizer, "Ann  \u200b left", 9) == ["[CLS] Ann [UNK] [UNK] left [SEP]"]


def test_half_of_a_surrogate_pair_is_a_character_like_any_other(tokenizer):
    assert texts(tokenizer, "Ann \ud83d left\udc00", 9) == ["[CLS] Ann [UNK] left [SEP]"]


def test_a_byte_level_vocabulary_sees_words_as_in_running_text():
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator([" Ann met Bob"] * 5, vocab_size=300, show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=trained._tokenizer)
    (segment,) = Segmenter(tokenizer, 9).segments(document("d", "Ann met Bob"))
    assert segment.token_ids == tokenizer(" Ann met Bob")["input_ids"]


def test_no_word_is_lost_and_no_segment_overflows(tokenizer):
    draw = random.Random(0)
    for _ in range(100):
        choices = [*WORDS, "", "abcdefghijk", "xy"]
        sentences = [tuple(draw.choices(choices, k=draw.randint(1, 15))) for _ in range(4)]
        text, limit = Document("d", tuple(sentences)), draw.randint(3, 20)
        segmenter = Segmenter(tokenizer, limit)
        tokens = segmenter.pad(segmenter.segments(text))
        assert tokens.token_ids.shape[1] <= limit
        for index, word in enumerate(text.words):
            ids = tokens.token_ids[tokens.token_words == index]
            assert tokenizer.decode(ids) == (word or "[UNK]")


@pytest.mark.parametrize(("windows", "size"), [("random", 1), ("all", 2)])
def test_a_window_keeps_its_mentions_on_their_words(tokenizer, windows, size):
    text = "Ann left . | Bob left . | Eva left . | the cook left"
    story = document("d", text, [[(0, 0)], [(3, 3)], [(6, 6)], [(9, 10)]])
    corpus = Corpus("c", {"train": [story]}, "")
    data = CorefDataModule(
        corpus, Segmenter(tokenizer, 5), genres=[], window_segments=2, windows=windows, seed=0
    )
    assert data.training_size() == size
    seen = set()
    for epoch in range(20):
        for item in range(size):
            window = data.training_inputs([item], epoch)
            words = window.tokens.token_ids[window.tokens.token_words >= 0]
            seen.add(tuple(tokenizer.decode(words[s : e + 1]) for s, e, _ in window.mentions))
    tiles = {("Ann", "Bob"), ("Eva", "the cook")}
    assert seen == (tiles if windows == "all" else tiles | {("Bob", "Eva")})


@pytest.mark.parametrize("size", [1, 2, 7, 12])
@pytest.mark.parametrize(("workers", "batch"), [(1, 1), (2, 1), (3, 2), (8, 1)])
def test_workers_stay_in_step_and_evaluate_each_example_once(size, workers, batch):
    places = [{"rank": rank, "workers": workers} for rank in range(workers)]
    evaluated = [evaluation_batches(size, batch, **place) for place in places]
    trained = [training_batches(size, batch, seed=1, epoch=2, **place) for place in places]
    assert len({len(batches) for batches in evaluated + trained}) == 1
    assert sorted(i for batches in evaluated for b in batches for i in b) == list(range(size))
    assert {i for batches in trained for b in batches for i in b} == set(range(size))
    assert all(len(b) == batch for batches in trained for b in batches)
