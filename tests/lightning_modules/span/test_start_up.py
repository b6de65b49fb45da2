"""What is done, and said, before the first step."""

import pickle
from dataclasses import astuple

import pytest
import torch
from pytorch_lightning.callbacks import LambdaCallback

from datamodules.batching import segments
from datamodules.document import Document, Mention
from datamodules.errors import InputError
from jobs.cluster import workers
from jobs.runners.building import build
from jobs.runners.evaluate import evaluate
from jobs.runners.loops import fit
from tests.lightning_modules.span.training import corpus_of
from tests.stored.release import stored_model
from tests.tiny import STORIES, document


@pytest.mark.parametrize("windows", ["random", "all"])
def test_a_word_is_tokenised_once_and_only_when_needed(recipe, windows, monkeypatch):
    seen, subtokens = [], segments.subtokens

    def watched(tokenizer, words, respelt):
        seen.extend(words)
        return subtokens(tokenizer, words, respelt)

    monkeypatch.setattr(segments, "subtokens", watched)
    corpus = corpus_of([*STORIES, Document("empty", ())])
    loader = build(recipe.updated({"training_windows": windows}), corpus).data.train_dataloader()
    assert len(loader) == len(STORIES)
    assert windows == "all" or seen == []
    list(loader), list(loader)
    assert sorted(seen) == sorted({word for story in STORIES for word in story.words})


def test_a_resumed_training_takes_its_count_of_windows_from_the_checkpoint(
    recipe, tmp_path, monkeypatch
):
    recipe = recipe.updated({"max_segment_length": 6, "max_training_segments": 1})
    corpus, checkpoint, cut = corpus_of(STORIES), tmp_path / "last.ckpt", []
    fit(recipe, corpus, tmp_path, lambda _: None, checkpoint, pause_at=1)
    own = segments.Segmenter.segments
    monkeypatch.setattr(segments.Segmenter, "segments", lambda *a: cut.append(a[1]) or own(*a))

    def start(trainer, _):
        # 4 words fit in a segment, which ends with a sentence where it can.
        assert (trainer.num_training_batches, cut) == (2 + 2 + 2 + 3 + 1, [])
        raise InterruptedError

    at_start = LambdaCallback(on_train_start=start)
    with pytest.raises(InterruptedError):
        fit(recipe, corpus, tmp_path, lambda _: None, checkpoint, callbacks=[at_start])


def test_counts_of_other_texts_or_lengths_are_not_taken(recipe):
    def size(length, documents, state=()):
        changes = {"max_segment_length": length, "max_training_segments": 1}
        data = build(recipe.updated(changes), corpus_of(documents)).data
        data.load_state_dict(state)
        return data.training_size(), data.state_dict()

    count, state = size(6, STORIES[:1])
    assert (count, size(16, STORIES[:1], state)[0], size(6, STORIES[4:], state)[0]) == (2, 1, 1)


def test_a_pickled_mention_keeps_its_labels():
    mention = Mention(1, 2, "PER", "NAM", 2, ((1, 0), (2, 1)), (2, 1))
    assert astuple(pickle.loads(pickle.dumps(mention))) == astuple(mention)


@pytest.mark.parametrize(("words", "warned"), [(8, False), (9, True)])
def test_evaluate_names_the_window_before_a_long_document(words, warned, monkeypatch, caplog):
    monkeypatch.setattr("jobs.runners.evaluate.WINDOW", 8)
    monkeypatch.setattr(workers, "run", lambda *_: caplog.text)
    corpus = corpus_of([document("long", " ".join(["Ann"] * words))])
    said_before = evaluate(stored_model("span"), corpus, "dev").predictions
    assert ("evaluate --window 8" in said_before) == warned


@pytest.mark.skipif(torch.cuda.is_available(), reason="this GPU works")
def test_one_worker_refuses_a_gpu_that_torch_sees_and_cannot_use(monkeypatch):
    assert workers.run(lambda _: "done", 1, print) == "done"
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)  # as under a driver that is too old
    with pytest.raises(InputError, match=r"offers a GPU that torch .* cu126 .*CUDA_VISIBLE_DEV"):
        workers.run(lambda _: "done", 1, print)
