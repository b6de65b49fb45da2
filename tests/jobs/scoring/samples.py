"""Small random keys for both tasks."""

import random

from datamodules.gap_example import GapAnswer, GapExample, Label
from tests.documents import document


def random_keys(count, words=30, seed=0):
    rng, keys = random.Random(seed), []
    for number in range(count):
        owners = [rng.randrange(words // 3) for _ in range(rng.randint(words // 3, words))]
        chains = [
            [(at, at) for at, o in enumerate(owners) if o == c] for c in dict.fromkeys(owners)
        ]
        keys.append(document(chains, words, f"d{number}"))
    return keys


def random_examples(count, seed=0):
    rng = random.Random(seed)
    return [
        GapExample(
            f"x-{number}",
            f"Al met Jo and {('her', 'his')[number % 2]} dog.",
            (0, 2),
            (7, 9),
            (14, 17),
            rng.choice(list(Label)),
        )
        for number in range(count)
    ]


def fair_answers(examples, rng, skill=0.5):
    """Better than chance, and not perfect."""
    weights = ([rng.random() + skill * (e.label == label) for label in Label] for e in examples)
    return list(map(GapAnswer.weighing, weights))
