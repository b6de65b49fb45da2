"""The ensembles of span models and of GAP systems."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, NoReturn, cast

from torch import nn

from datamodules.batching.coref import CorefDataModule, Window
from datamodules.batching.gap import Features, GapDataModule
from datamodules.corpus import Corpus
from datamodules.document import Document
from datamodules.errors import InputError
from datamodules.gap_example import GapAnswer, GapExample
from lightning_modules.encoders.base import Encoded, Encoder
from lightning_modules.ensemble.reading import JointEncoder, JointSegmenter
from lightning_modules.ensemble.scores import averaged
from lightning_modules.gap.system import GapSystem
from lightning_modules.metrics.distributed import ChainMetric
from lightning_modules.resolver import Resolver
from lightning_modules.span.model import SpanModel
from lightning_modules.span.scores import Scores

_NO_CORPUS = Corpus[Any]("", {}, "")


class Ensemble(Resolver[Any, Any]):
    """What both kinds share: trained members, and no training of their own."""

    members: Any

    @classmethod
    def create(cls, *_: Any) -> NoReturn:
        raise InputError("an ensemble is made of trained models, by `corefgrid ensemble`")

    def save_assets(self, folder: Path) -> NoReturn:
        self.create()

    def loss(self, *_: Any) -> NoReturn:
        self.create()

    def setup(self, stage: str) -> None:
        """Do nothing: its settings say nothing of training."""

    def configure_callbacks(self) -> list[Any]:
        return []

    def fix_weights(self) -> None:
        for member in self.members:
            member.fix_weights()


class ChainEnsemble(Ensemble, SpanModel):
    """Averages its members' probabilities of mentions and of links, and decodes once."""

    encoder: JointEncoder

    def __init__(self, settings: Any, members: Sequence[Any]) -> None:
        super().__init__(ChainMetric())
        for member in members:
            _check_member(member)
        self.settings, self.members = settings, nn.ModuleList(members)
        self.data = [cast(CorefDataModule, member.datamodule(_NO_CORPUS)) for member in members]
        self.encoder = JointEncoder([member.sole_encoder() for member in members])
        self.head = nn.ModuleList()

    def sole_encoder(self) -> Encoder:
        return self.encoder

    def datamodule(self, corpus: Corpus[Document]) -> CorefDataModule:
        return CorefDataModule(
            corpus,
            JointSegmenter([data.segmenter for data in self.data]),
            genres=(),
            window_segments=1,
            windows="all",
            seed=0,
            zeros=self.settings.links_zeros,
            gives_mentions=self.settings.gold_mentions,
        )

    def has_singletons(self, document: Document) -> bool:
        return all(member.has_singletons(document) for member in self.members)

    def forward(self, window: Window) -> Scores:
        joined, each = self.encode(window), []
        parts = self.encoder.split(joined)
        for member, data, (vectors, opens) in zip(self.members, self.data, parts, strict=True):
            # The window has the first member's segments, also for words that it recalls.
            alike = opens.equal(parts[0][1])
            segments = window.layout.segments if alike else (opens.cumsum(0) - 1).clamp(min=0)
            layout = data.layout(window.document, 0, segments, window.layout.quotations)
            own = replace(window, tokens=Encoded(vectors), layout=layout)
            each.append(member(own.to(self.device)))
        scores = averaged(each, joined)
        if typing := self._typing():
            vectors, _ = parts[list(self.members).index(typing)]
            scores.types = typing.types_of(vectors, scores, window.document)
        return scores

    def typed(self, *arguments: Any) -> Any:
        return SpanModel.typed(self._typing() or self, *arguments)

    def _typing(self) -> Any:
        """Return the member that gives the entity types: the first that predicts any."""
        return next((member for member in self.members if member.typer), None)


class GapEnsemble(Ensemble, GapSystem):
    """Averages its members' probabilities of A, B and neither."""

    parallel = False  # a member's frozen encoder may be a folder on this node

    def __init__(self, settings: Any, members: Sequence[Any]) -> None:
        super().__init__(settings, {})
        self.members = nn.ModuleList(members)

    def datamodule(self, corpus: Corpus[GapExample]) -> GapDataModule:
        size = min(member.datamodule(corpus).batch_size for member in self.members)
        return GapDataModule(corpus, self.features, seed=0, batch_size=size)

    def features(self, examples: Sequence[GapExample]) -> list[Features]:
        each = zip(*(member.features(examples) for member in self.members), strict=True)
        return [
            {f"{at}/{name}": value for at, own in enumerate(row) for name, value in own.items()}
            for row in each
        ]

    def resolve(self, examples: Sequence[GapExample], inputs: Features) -> list[GapAnswer]:
        each = []
        for at, member in enumerate(self.members):
            prefix = f"{at}/"
            own = {k.removeprefix(prefix): v for k, v in inputs.items() if k.startswith(prefix)}
            each.append([answer.probabilities for answer in member.resolve(examples, own)])
        rows = zip(*each, strict=True)
        return [GapAnswer.weighing(list(map(fmean, zip(*row, strict=True)))) for row in rows]


def _check_member(member: Resolver[Any, Any]) -> None:
    name = type(member).__name__
    if not (isinstance(member, SpanModel) and member.sole_encoder()):
        raise InputError(f"an ensemble takes span models of one encoder, and {name} is none")
    if type(member).resolve is not SpanModel.resolve:
        raise InputError(f"{name} decodes in its own way, which an ensemble would leave out")
    if getattr(member.settings, "rows", "words") != "words":
        raise InputError("an ensemble takes no imported model, as its spans are of subtokens")
