"""Trains and runs a span model in this process."""

from datamodules.corpus import Corpus
from jobs.events import Epoch
from jobs.models import Model
from jobs.runners.loops import fit, resolve
from tests.tiny import document


def corpus_of(train, dev=None, singletons=True):
    return Corpus("tiny", {"train": train, "dev": dev or train}, "", singletons)


def train(recipe, corpus, folder, **changes):
    events = []
    fit(recipe.updated(changes), corpus, folder, events.append)
    return [event for event in events if isinstance(event, Epoch)]


def predict(folder, corpus):
    return resolve(Model.open(folder), corpus, "dev", lambda event: None)


HARD = {
    "no mention": document("d", "left . | saw ."),
    "a window with no mention": document("d", "Ann ." + " | left ." * 60, [[(0, 0)]]),
    "one word": document("d", "Ann", [[(0, 0)]]),
    "words that become nothing": document("d", " Ann \u200b She", [[(1, 1), (3, 3)]]),
    "a sentence longer than the window": document("d", "a " * 70 + "Ann", [[(70, 70)]]),
    "a word longer than the window": document("d", "Ann " + "x" * 90 + " She", [[(0, 0), (1, 1)]]),
    "a mention wider than the limit": document("d", "the cook Ann met .", [[(0, 3)]]),
}
