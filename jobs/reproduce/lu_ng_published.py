"""The figures of Lu and Ng (2020), "Conundrums in Entity Coreference Resolution"."""

SYSTEMS = ("stanford", "glove", "elmo", "spanbert-base", "spanbert-large")
CORPORA = ("ace", "ontonotes", "kbp")

_METRICS = {"muc": "MUC", "b_cubed": "B3", "ceaf_e": "CEAFe", "lea": "LEA", "mentions": "MD"}
_PARTS = {"recall": "R", "precision": "P", "f1": "F"}
_COLUMNS = [(f"{m}_{p}", f"{_METRICS[m]} {_PARTS[p]}") for m in _METRICS for p in _PARTS]

TABLE3 = {"conll": "CoNLL", "muc_f1": "MUC", "singleton_recall": "Sing.", "mentions_f1": "MD"}
TABLE9 = dict([*_COLUMNS[:9], ("conll", "CoNLL"), *_COLUMNS[9:]])

# Table 9's columns, then Table 3's singleton recall. A row for each of `SYSTEMS`.
_SCORES = {
    "ace": """
        45.0 81.2 57.9  36.6 34.8 35.7  57.0 13.9 22.4  38.6  29.5 25.1 27.1  69.3 39.9 50.6  56.8
        71.8 82.1 76.6  63.4 71.7 67.3  69.1 53.3 60.2  68.0  55.8 60.1 57.9  88.2 86.6 87.4  67.0
        76.1 83.3 79.5  67.2 74.2 70.5  71.9 60.1 65.5  71.8  59.8 63.7 61.7  90.9 89.9 90.4  70.1
        81.9 84.2 83.1  74.1 74.7 74.4  73.5 66.3 69.7  75.7  67.7 66.7 67.2  92.6 90.6 91.6  71.5
        84.0 86.9 85.4  77.5 79.6 78.5  76.6 69.2 72.7  78.9  71.9 72.3 72.1  93.1 91.5 92.3  75.1
    """,
    "ontonotes": """
        70.2 79.0 74.3  57.7 69.8 63.2  55.1 63.6 59.1  65.5  54.0 66.0 59.4  75.4 85.4 80.1
        72.7 81.3 76.7  60.3 72.8 66.0  57.9 65.8 61.6  68.1  57.1 69.5 62.7  77.5 87.0 82.0
        79.5 81.4 80.5  69.4 72.2 70.8  67.2 68.2 67.7  73.0  66.4 69.1 67.7  84.2 86.0 85.1
        83.1 84.3 83.7  75.3 76.2 75.8  71.2 74.6 72.9  77.4  72.8 73.8 73.3  86.2 88.1 87.1
        84.8 85.8 85.3  77.9 78.3 78.1  74.2 76.4 75.3  79.6  75.7 76.2 75.9  87.6 88.9 88.2
    """,
    "kbp": """
        43.3 56.0 48.8  38.8 13.2 19.7  48.7  5.7 10.2  26.2  29.6  9.4 14.3  64.1 16.6 26.4  42.8
        70.5 72.1 71.3  66.1 66.2 66.1  69.4 53.2 60.3  65.9  57.2 54.6 55.9  86.9 78.3 82.4  63.2
        74.7 72.9 73.8  70.6 68.5 69.5  73.1 60.0 65.9  69.7  62.0 58.3 60.1  89.7 81.2 85.3  67.5
        78.1 73.3 75.6  74.5 67.7 70.9  73.4 62.4 67.5  71.3  66.0 57.9 61.6  91.1 81.9 86.3  67.5
        79.5 80.7 80.1  75.9 76.3 76.1  75.8 67.4 71.3  75.8  68.8 67.1 67.9  90.5 86.7 88.5  71.1
    """,
}

ORACLES = ("gold-mentions", "anaphoricity", "entity-types")
# Table 4's CoNLL scores: for each of `ORACLES`, each of `CORPORA`. A row for each of `SYSTEMS`.
_WITH_ORACLES = """
    76.3 83.7 80.0  40.3 73.4 29.2  39.5 71.8 27.7
    79.3 86.1 81.6  71.5 76.2 69.8  69.6 71.4 67.9
    81.8 87.2 83.5  76.1 82.0 73.8  73.3 76.7 71.6
    84.9 90.5 85.7  79.3 84.4 76.3  77.4 79.3 73.8
    87.3 91.9 88.0  82.8 86.9 80.1  80.4 81.4 77.6
"""

ANALYSED = ("elmo", "spanbert-large")
"""The systems of Tables 5 and 7."""
# Table 5. For each of `CORPORA`: the size, then RA and MD for each of `ANALYSED`.
_CLASSES = """
    NAM-e    16.8 94.6 96.0 97.4 96.6  14.0 95.3 93.2 95.2 91.8  16.5 94.0 95.0 95.3 96.5
    NAM-p     4.2 71.5 86.6 81.5 88.2   7.3 82.7 83.2 88.5 83.7   2.0 66.1 90.8 74.6 93.8
    NAM-n     2.0 52.5 87.6 69.8 91.4   1.9 56.6 60.6 73.6 68.1   2.9 56.8 88.4 64.2 92.0
    NAM-na   10.8 93.3 88.4 94.8 91.0  11.5 93.5 74.8 94.4 79.0  16.8 95.8 91.6 96.1 92.8
    NOM-e     3.4 77.0 91.0 84.3 92.3   3.7 92.9 89.6 95.7 90.0   3.4 86.2 85.7 88.1 86.7
    NOM-p     4.3 51.1 82.8 61.5 89.4   5.3 78.1 78.6 84.3 83.1   4.2 43.7 83.3 52.5 80.3
    NOM-n     4.2 48.5 84.0 66.3 89.4   3.3 58.6 61.9 78.4 71.6   5.8 42.1 77.0 50.6 76.5
    NOM-na   16.8 92.0 83.1 93.1 86.1   8.4 89.2 66.7 92.5 77.1  19.9 92.8 78.2 93.4 78.3
    PRO-1/2  16.4 81.8 99.8 88.6 99.8  16.1 90.1 93.2 93.6 96.1  13.5 82.1  100 88.2 99.9
    PRO-G3    5.7 88.5 99.8 94.1  100  10.7 91.6 99.6 95.9 99.3   6.5 88.3  100 94.7 99.7
    PRO-U3    6.2 68.8 91.5 85.2 96.8  13.8 84.1 93.4 91.2 96.0   4.6 70.5 93.4 79.5 97.8
    PRO-oa    3.9 52.9 80.3 70.3 86.1   2.2 57.0 57.3 69.1 70.0   1.2 68.3 69.8 72.0 72.7
    PRO-na    5.3 73.9 87.3 77.6 90.6   1.8 65.9 80.5 69.6 84.3   2.8 66.5 93.5 72.6 92.7
"""
# Table 7. For each of `CORPORA`: CoNLL and MD for each of `ANALYSED`.
_PERTURBED = """
    nam-unseen      68.4 88.6 74.9 90.8  46.2 63.3 65.7 77.2  62.1 79.7 65.7 79.7
    nam-diff-type   69.5 89.5 75.7 91.1  58.8 75.2 72.7 83.5  64.3 82.5 67.2 81.4
    nom-unseen      67.6 86.5 73.8 88.7  57.4 73.6 70.7 81.9  60.6 76.4 67.8 81.7
    nom-diff-type   69.7 88.6 74.7 89.6  59.0 75.4 71.2 82.1  66.0 82.5 70.7 83.6
    nom-same-type   69.9 89.2 75.3 90.1  62.5 79.2 72.8 83.4  66.8 83.4 72.1 84.9
    verb-unseen     70.6 89.4 76.6 91.1  64.7 79.7 75.3 86.2  68.2 84.2 74.0 86.9
    verb-seen       71.6 90.1 77.1 91.1  67.2 81.1 77.0 87.0  68.8 84.7 74.4 87.1
    adj-adv-unseen  71.7 89.9 76.8 91.0  68.9 82.3 77.4 87.4  69.3 85.3 73.5 86.4
    adj-adv-seen    69.8 88.8 76.9 91.3  70.1 83.0 76.3 86.7  68.5 84.8 74.0 86.6
"""

TUNED = (
    "max_span_width",
    "max_top_antecedents",
    "max_training_sentences",
    "max_training_segments",
    "top_span_ratio",
    "max_segment_length",
    "encoder_lr",
    "task_lr",
    "alpha_wl",
    "alpha_fa",
    "alpha_fn",
)
# Table 2, and the alphas of section 2, in the order of `TUNED`. A row for each of `SYSTEMS`.
_SETTINGS = {
    "ace": """
         -  -  - -    -   -    -    - 1.0 0.5 1.0
        30 50 50 - 0.40   -    - 1e-3   -   -   -
        30 50 50 - 0.40   -    - 1e-3   -   -   -
        30 50  - 3 0.35 384 2e-5 1e-4   -   -   -
        30 50  - 3 0.40 512 1e-5 3e-4   -   -   -
    """,
    "ontonotes": """
         -  -  - -    -   -    -    - 1.0 0.5 0.8
        30 50 50 - 0.40   -    - 1e-3   -   -   -
        30 50 50 - 0.40   -    - 1e-3   -   -   -
        30 50  - 3 0.40 384 2e-5 1e-4   -   -   -
        30 50  - 3 0.40 512 1e-5 3e-4   -   -   -
    """,
    "kbp": """
         -  -  - -    -   -    -    - 1.0 0.5 0.8
        20 50 50 - 0.35   -    - 1e-3   -   -   -
        20 50 50 - 0.35   -    - 1e-3   -   -   -
        20 50  - 3 0.35 384 2e-5 1e-4   -   -   -
        10 35  - 3 0.35 512 2e-5 2e-4   -   -   -
    """,
}


def scores(system: str, corpus: str) -> dict[str, float]:
    """Return the published scores, as fractions."""
    pairs = zip((*TABLE9, "singleton_recall"), _row(_SCORES[corpus], system), strict=False)
    return {name: _fraction(value) for name, value in pairs}


def with_oracles(system: str, corpus: str) -> dict[str, float]:
    values = _row(_WITH_ORACLES, system)[CORPORA.index(corpus) :: len(CORPORA)]
    return {f"{name}/conll": _fraction(v) for name, v in zip(ORACLES, values, strict=True)}


def classes(system: str, corpus: str) -> dict[str, float]:
    """Return Table 5's figures for one of `ANALYSED`."""
    size = 5 * CORPORA.index(corpus)
    own = size + 1 + 2 * ANALYSED.index(system)
    return _columns(_CLASSES, size=size, resolution_accuracy=own, mention_recall=own + 1)


def perturbed(system: str, corpus: str) -> dict[str, float]:
    """Return Table 7's figures for one of `ANALYSED`."""
    own = 4 * CORPORA.index(corpus) + 2 * ANALYSED.index(system)
    return _columns(_PERTURBED, conll=own, mentions_f1=own + 1)


def settings(system: str, corpus: str) -> dict[str, float]:
    pairs = zip(TUNED, _row(_SETTINGS[corpus], system), strict=True)
    return {name: float(value) for name, value in pairs if value != "-"}


def _columns(table: str, **places: int) -> dict[str, float]:
    return {
        f"{row}/{name}": _fraction(values[place])
        for row, *values in map(str.split, table.strip().splitlines())
        for name, place in places.items()
    }


def _fraction(percent: str) -> float:
    return round(float(percent) / 100, 3)


def _row(table: str, system: str) -> list[str]:
    return table.strip().splitlines()[SYSTEMS.index(system)].split()
