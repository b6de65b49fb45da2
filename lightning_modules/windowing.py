"""Settings for reading a text that is too long for one pass. Nothing heavy is imported."""

from dataclasses import asdict, dataclass

from lightning_modules.settings import checked, setting

WINDOW, MEMORY = 4096, 512


@dataclass(frozen=True)
class Windowing:
    """The sizes of a window, and of the memory that links it to earlier ones."""

    window: int = setting(WINDOW, least=1)
    """The most words that are resolved in one pass."""
    memory: int = setting(MEMORY, least=0)
    """How many earlier mentions a window can link to."""

    def __post_init__(self) -> None:
        for name, value in checked(type(self), asdict(self)).items():
            object.__setattr__(self, name, value)
