"""How far a slow job has come, and a way to show that in a terminal or a log."""

import sys
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """`done` of `total` bytes. Both are 0 in a stage whose length is unknown."""

    stage: str
    done: int = 0
    total: int = 0

    @property
    def fraction(self) -> float:
        return self.done / self.total if self.total else 0.0

    def __str__(self) -> str:
        amount = f": {int(100 * self.fraction)}% of {format_size(self.total)}"
        return f"{self.stage} the model{amount if self.total else ''}"


Report = Callable[[Progress], object]


def format_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"


class Printer:
    """Redraws one line on a terminal. Elsewhere it prints a line for each quarter of a stage."""

    def __init__(self) -> None:
        self._shown: tuple[str, int] | None = None

    def __call__(self, progress: Progress) -> None:
        terminal = sys.stderr.isatty()
        mark = (progress.stage, int(progress.fraction * (100 if terminal else 4)))
        if mark != self._shown:
            self._shown = mark
            redraw = terminal and progress.done < progress.total
            print(progress, end="\r" if redraw else "\n", file=sys.stderr, flush=True)


print_progress = Printer()
