"""What a verification found."""

from dataclasses import dataclass, field

MOST_PROBLEMS = 100


@dataclass(frozen=True)
class Problem:
    message: str
    conversation: str | None = None
    event: int | None = None  # its number in the conversation

    def __str__(self) -> str:
        where = f"Conversation {self.conversation}: " if self.conversation else ""
        return where + self.message


@dataclass
class Report:
    conversations: int = 0  # deleted ones too
    events: int = 0
    problems: list[Problem] = field(default_factory=list)
    more: int = 0  # problems beyond those listed
    checkpoint: str | None = None  # only of a store that passed

    @property
    def ok(self) -> bool:
        return not self.problems

    def add(self, message: str, conversation: object = None, event: int | None = None) -> None:
        if len(self.problems) < MOST_PROBLEMS:
            self.problems.append(Problem(message, str(conversation or "") or None, event))
        else:
            self.more += 1
