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
    """As fractions."""
    pairs = zip((*TABLE9, "singleton_recall"), _row(_SCORES[corpus], system), strict=False)
    return {name: round(float(value) / 100, 3) for name, value in pairs}


def settings(system: str, corpus: str) -> dict[str, float]:
    pairs = zip(TUNED, _row(_SETTINGS[corpus], system), strict=True)
    return {name: float(value) for name, value in pairs if value != "-"}


def _row(table: str, system: str) -> list[str]:
    return table.strip().splitlines()[SYSTEMS.index(system)].split()
