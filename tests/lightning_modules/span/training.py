"""Trains and runs a span model in this process."""

from datamodules.corpus import Corpus
from jobs.events import Epoch
from jobs.models import Model
from jobs.runners.loops import fit, resolve


def corpus_of(train, dev=None, singletons=True):
    return Corpus("tiny", {"train": train, "dev": dev or train}, "", singletons)


def train(recipe, corpus, folder, **changes):
    events = []
    fit(recipe.updated(changes), corpus, folder, events.append)
    return [event for event in events if isinstance(event, Epoch)]


def predict(folder, corpus):
    return resolve(Model.open(folder), corpus, "dev", lambda event: None)
