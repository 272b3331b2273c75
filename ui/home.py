"""The home folder, and the agent that its settings describe, for the app and command line alike."""

import os
import shutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from agent import Agent, Model, StepglassError
from agent.commands import Commands, login_name
from storage import Store
from ui.settings import ModelChoice, SettingsFile, from_environment

if TYPE_CHECKING:
    from agent.models.local import Progress
    from ui.toolbox import Toolbox

OnProgress = Callable[["Progress"], None]


class Home:
    def __init__(self) -> None:
        folder = os.environ.get("STEPGLASS_HOME") or user_data_path("stepglass", appauthor=False)
        self.folder = Path(folder).expanduser().absolute()
        self.workspaces = self.folder / "workspaces"
        self.evals = self.folder / "evals"
        self.settings = SettingsFile(self.folder / "settings.json")
        self.user = login_name()
        self._models: dict[tuple[ModelChoice, str | None], Model] = {}

    @cached_property
    def store(self) -> Store:
        url = os.environ.get("STEPGLASS_DATABASE_URL")
        return Store(url or self.folder / "stepglass.db")

    @cached_property
    def toolbox(self) -> "Toolbox":
        from ui.toolbox import Toolbox  # Listing runs should not pay for loading the tools.

        return Toolbox(self.folder, self.settings, self.store.memories)

    def choices(self) -> list[ModelChoice]:
        """The models that are set up. The first is the default."""
        choices = filter(None, [from_environment(), *self.settings.read().models])
        return list({choice.id: choice for choice in choices}.values())

    def choice(self, conversation: str | None = None) -> ModelChoice:
        if not (choices := self.choices()):
            raise StepglassError(
                "No model is set up. Run `stepglass` to choose one, or set STEPGLASS_MODEL "
                "(`local` is the built-in model)."
            )
        wanted = self.store.conversation(conversation).model if conversation else ""
        for choice in choices:
            if wanted in ("", choice.id):
                return choice
        raise StepglassError(f"This conversation's model, {wanted}, is gone. Choose another.")

    def model(self, choice: ModelChoice, progress: OnProgress | None = None) -> Model:
        """Kept, along with its connections and what it has learned of the endpoint."""
        key = self.settings.read().keys.get(choice.base_url)
        if choice == from_environment() and os.environ.get("OPENAI_API_KEY"):
            key = None  # `Model` then takes that one.
        if (choice, key) not in self._models:
            protocol = os.environ.get("STEPGLASS_PROTOCOL") or choice.protocol
            self._models[choice, key] = (
                Model(
                    choice.name,
                    choice.base_url,
                    key,
                    protocol,
                    context_window=choice.context_window,
                )
                if choice.base_url
                else Model.local(choice.source, protocol, progress)
            )
        return self._models[choice, key]

    def agent(self, conversation: str | None = None, progress: OnProgress | None = None) -> Agent:
        """Slow the first time: it may download and start a model, and start MCP servers."""
        settings = self.settings.read()
        tools, policy = self.toolbox.switched_on()
        return Agent(
            self.model(self.choice(conversation), progress),
            tools,
            self.store,
            settings.max_steps,
            policy=policy,
            instructions=settings.instructions,
            max_tokens=settings.max_tokens,
            max_cost=settings.max_cost,
            max_seconds=settings.max_seconds,
            workspaces=self.workspaces,
            secrets=self.secrets(),
            user=self.user,
            review=settings.review,
        )

    def commands(self, with_tools: bool = False) -> Commands:
        """What can be done with no model. Previews, edits and "Always" need the tools."""
        tools = self.toolbox.switched_on()[0] if with_tools else ()
        return Commands(
            tools, self.store, workspaces=self.workspaces, secrets=self.secrets(), user=self.user
        )

    def secrets(self) -> list[str]:
        keys = self.settings.read().keys.values()
        return [*keys, os.environ.get("OPENAI_API_KEY", ""), *self.toolbox.servers.secrets()]

    def delete(self, conversation: str) -> None:
        for run in self.store.runs(conversation, limit=1):
            self.commands().stop(run.id)
        self.store.delete(conversation, by=self.user)
        shutil.rmtree(self.workspaces / conversation, ignore_errors=True)
