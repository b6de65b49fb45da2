from dataclasses import replace
from pathlib import Path

import pytest

from datamodules.corpora import load_corpus
from datamodules.corpora.options import CorpusOptions
from datamodules.document import Mention
from datamodules.errors import InputError
from jobs.presets import find_preset
from jobs.tasks.chains import ChainTask
from lightning_modules.metrics.distributed import ChainMetric
from tests import tiny
from tests.corefud.samples import by_udapi, without_coreference, write_release
from tests.jobs.trials.resuming import trained
from tests.ldc_trees import put


@pytest.fixture
def release():
    return write_release(Path("CorefUD-1.3-public"))


def test_a_release_is_a_mix_of_its_corpora(release, run, caplog):
    dev = load_corpus(str(release)).split("dev")
    assert [(d.name, d.language, d.scoring.has_singletons) for d in dev] == [
        ("en_b/x", "en", True),
        ("en_b/y", "en", True),
        ("es_a/x", "es", False),
        ("es_a/y", "es", False),
    ]
    assert run("stats", release, "--json")["mentions"] == 8 * 3 + 8 * 2
    assert caplog.text == ""


def test_each_corpus_keeps_its_singletons_and_weighs_the_same(release):
    keys = load_corpus(f"{release}/data/CorefUD_Spanish-A, sample").split("dev")
    # Right but for a singleton in Spanish, which does not count, and nothing in the sample.
    answers = [
        replace(key, chains=(*key.chains, (Mention(3, 3),)) if key.language else ()) for key in keys
    ]
    task, metric = ChainTask(), ChainMetric()
    scores = task.score(keys, answers).flat()
    assert (scores["CorefUD_Spanish-A/conll"], scores["sample/conll"]) == (1, 0)
    assert scores["conll"] == scores["lea_f1"] == 0.5
    metric.update(keys, answers)
    assert {name: float(value) for name, value in metric.compute().items()} == scores
    for objective in ("conll", "lea_f1"):
        totals = task.counts(keys, answers, objective).sum(axis=0)[:, None]
        assert task.objective(totals, objective).tolist() == [0.5]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("sample,sample", {}, "two corpora are called sample"),
        ("sample,litbnk", {}, "did you mean 'litbank'"),
        ("sample,CorefUD-1.3-public", {"fold": 1}, "only LitBank's own split has folds"),
        ("sample,CorefUD-1.3-public", {"match": "head"}, "sample: head matching .* has none"),
        ("sample", {"match": "partial"}, "partial matching needs the key's heads"),
        ("sample", {"language": "Spanish"}, "a language is a code"),
    ],
)
def test_refusals(source, options, message, release):
    with pytest.raises(InputError, match=message):
        load_corpus(source, CorpusOptions(**options))


def test_no_output_goes_into_a_corpus_of_a_mix(release, run):
    with pytest.raises(InputError, match="would be read as part of"):
        run("convert", f"sample,{release}", release / "all.jsonl", "--split", "dev")


def test_another_way_of_scoring_is_another_experiment(release):
    ways = [{}, {"match": "head"}, {"match": "partial"}, {"singletons": "learn"}]
    labels = {load_corpus(str(release), CorpusOptions(**way)).labels for way in ways}
    assert len(labels) == len(ways)


def test_the_preset_learns_zeros_and_its_output_is_a_submission(release, tiny_encoder, run):
    changes = {"encoder": tiny_encoder, "encoder_layers": 0, "frozen_layers": 0, "epochs": 8}
    changes |= {"ffnn_size": 32, "encoder_lr": 2e-3, "task_lr": 1e-2, "top_span_ratio": 0.6}
    changes |= {"max_segment_length": 64, "max_span_width": tiny.SETTINGS["max_span_width"]}
    epochs = trained(find_preset("fast-corefud").updated(changes, str(release)), Path("run"))
    assert max(metrics["dev/es_a/conll"] for metrics, *_ in epochs.values()) == 1

    key = next(release.rglob("es_a-corefud-dev.conllu"))
    blind = put(Path("blind.conllu"), without_coreference(key) + "\n\n")
    run("predict", "run/model", blind, "-o", "out.conllu", "--singletons", "drop")
    assert without_coreference("out.conllu") == without_coreference(key)
    assert by_udapi("out.conllu") == by_udapi(key)

    scores = run("evaluate", "run/model", release, "--split", "dev", "--json")
    assert scores["conll"] == scores["corpora"]["en_b"]["conll"] == 1
    assert "es_a" in run("evaluate", "run/model", release, "--split", "dev")
    # The key's mention is now the head alone, and the model's is still the phrase.
    text = key.read_text()
    for name in "xy":
        text = text.replace(f"Entity=(e{name}1--2", "_").replace(f"=e{name}1)", f"=(e{name}1--1)")
    heads = put(Path("heads.conllu"), text)
    for flags, recall in (([], 1), (["--match", "head"], 1), (["--match", "exact"], 0.5)):
        assert run("evaluate", "run/model", heads, *flags, "--json")["mentions"]["recall"] == recall
