"""The resolver of Lee et al. (2018) as a LightningModule, with or without ELMo."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch.optim import Adam
from torch.optim.lr_scheduler import LambdaLR

from datamodules.batching.coref import CorefDataModule
from datamodules.batching.sentences import SentenceSegmenter
from datamodules.batching.vectors import Vectors, warn_if_foreign
from datamodules.corpus import Corpus
from datamodules.document import Document
from datamodules.spelling import plain
from lightning_modules.encoders.elmo_layers import ElmoLayers
from lightning_modules.encoders.lstm import LstmEncoder
from lightning_modules.encoders.released import find_file
from lightning_modules.encoders.static import check_vectors, load_vectors, restore_vectors
from lightning_modules.metrics.distributed import ChainMetric
from lightning_modules.span.coarse_to_fine import CoarseToFineHead
from lightning_modules.span.head import HeadInputs
from lightning_modules.span.layers import initialise_glorot
from lightning_modules.span.lstm_settings import ElmoSettings, GloveSettings
from lightning_modules.span.model import SpanModel

_DECAY, _DECAY_STEPS = 0.999, 100
_VOCABULARY = "vocabulary.json"


class LstmResolver(SpanModel):
    """A BiLSTM over frozen vectors, under the coarse-to-fine head."""

    settings: GloveSettings | ElmoSettings
    encoder: LstmEncoder

    def __init__(
        self,
        settings: GloveSettings,
        vectors: Mapping[str, Vectors],
        elmo: ElmoLayers | None,
        alphabet: str,
        genres: Sequence[str],
    ) -> None:
        super().__init__(ChainMetric())
        self.settings, self.vectors, self.elmo = settings, vectors, elmo
        self.alphabet, self.genres = alphabet, list(genres)
        context = vectors["context_vectors"]
        head = vectors.get("head_vectors", context)
        self.segmenter = SentenceSegmenter(alphabet, context, head, settings.max_segment_length)
        self.encoder = LstmEncoder(
            character_size=settings.character_size,
            character_filters=settings.character_filters,
            lstm_size=settings.lstm_size,
            lstm_layers=settings.lstm_layers,
            lstm_dropout=settings.lstm_dropout,
            lexical_dropout=settings.lexical_dropout,
            vector_length=settings.vector_length,
            alphabet_size=len(alphabet),
            context_size=context.size,
            head_size=head.size,
            elmo=elmo,
        )
        inputs = HeadInputs(self.encoder.size, len(genres), self.encoder.value_size)
        self.head = CoarseToFineHead(settings, inputs)
        self.apply(initialise_glorot)

    @classmethod
    def check(cls, settings: GloveSettings) -> None:
        if settings.init:
            return
        for key, name in _tables(settings).items():
            check_vectors(key, name)
        _find_elmo(settings)

    @classmethod
    def create(cls, settings: GloveSettings, corpus: Corpus[Document]) -> Self:
        cls.check(settings)
        vectors = {
            key: load_vectors(key, name, settings.stand_in_size)
            for key, name in _tables(settings).items()
        }
        train = corpus.split("train")
        words = Counter(plain(word) for document in train for word in document.words)
        for key, table in vectors.items():
            warn_if_foreign(key, table, words)
        alphabet = "".join(sorted(set("".join(words))))
        genres = sorted({document.genre for document in train if document.genre})
        resolver = cls(settings, vectors, _find_elmo(settings), alphabet, genres)
        resolver.initialise_from(corpus)
        return resolver

    @classmethod
    def restore(cls, settings: GloveSettings, folder: Path) -> Self:
        vectors = {key: restore_vectors(folder / key) for key in _tables(settings)}
        elmo = ElmoLayers.restore(folder / "elmo") if isinstance(settings, ElmoSettings) else None
        match json.loads((folder / _VOCABULARY).read_bytes()):
            case {"alphabet": str(alphabet), "genres": list(genres)}:
                return cls(settings, vectors, elmo, alphabet, genres)
        raise ValueError(f"{_VOCABULARY} lacks the alphabet or the genres")

    def save_assets(self, folder: Path) -> None:
        for key, table in self.vectors.items():
            table.save(folder / key)
        if self.elmo:
            self.elmo.save(folder / "elmo")
        vocabulary = {"alphabet": self.alphabet, "genres": self.genres}
        (folder / _VOCABULARY).write_text(json.dumps(vocabulary))

    def datamodule(self, corpus: Corpus[Document]) -> CorefDataModule:
        return CorefDataModule(
            corpus,
            self.segmenter,
            genres=self.genres,
            window_segments=self.settings.max_training_sentences,
            windows=self.settings.training_windows,
            seed=self.settings.seed,
            gives_mentions=self.settings.gold_mentions,
            cut_by=(self.settings.max_segment_length,),
            mix_weights=self.settings.mix_weights,
        )

    def on_fit_start(self) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if self.elmo and (corpus := getattr(data, "corpus", None)):
            documents = (*corpus.split("train"), *corpus.split("dev"))
            texts = (self.segmenter.texts(self.segmenter.segments(d)) for d in documents)
            self.elmo.prepare(texts, self.device)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = Adam(self.parameters(), self.settings.task_lr, fused=self.can_fuse_optimizer())
        if self.settings.lr_schedule == "linear":
            steps = self.total_steps()
            schedule = LambdaLR(optimizer, lambda step: max(1 - step / steps, 0))
        else:
            schedule = LambdaLR(optimizer, lambda step: _DECAY ** (step // _DECAY_STEPS))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def _tables(settings: GloveSettings) -> dict[str, str]:
    """Return the settings that name vectors. One table that serves both purposes is held once."""
    tables = {"context_vectors": settings.context_vectors}
    if settings.head_vectors != settings.context_vectors:
        tables["head_vectors"] = settings.head_vectors
    return tables


def _find_elmo(settings: GloveSettings) -> ElmoLayers | None:
    if not isinstance(settings, ElmoSettings):
        return None
    options = find_file("elmo_options", settings.elmo_options)
    return ElmoLayers(options, find_file("elmo_weights", settings.elmo_weights))
