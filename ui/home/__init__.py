"""The home folder, and the agent that its settings describe, for the app and command line alike.

`Home()` reaches everything. A signed-in person gets `seen_by`, whose store holds only what they may
see. Files and jobs are reached through a conversation, so that store guards them too.
"""

import copy
import os
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from agent import Agent, Model, StepglassError
from agent.commands import Commands, login_name
from storage import Store
from storage.databases.database import DATABASE_FILE
from ui.home import signin
from ui.home.rules import AgentUnderApproval, CommandsUnderApproval, within_allowance
from ui.home.settings import ADMINS_ONLY, ModelChoice, Rules, SettingsFile, from_environment

if TYPE_CHECKING:
    from agent.models.local import Progress
    from ui.home.toolbox import Toolbox

OnProgress = Callable[["Progress"], None]


class Home:
    def __init__(self) -> None:
        folder = os.environ.get("STEPGLASS_HOME") or user_data_path("stepglass", appauthor=False)
        self.folder = Path(folder).expanduser().absolute()
        self.workspaces = self.folder / "workspaces"
        self.evals = self.folder / "evals"
        self.settings = SettingsFile(self.folder / "settings.json")
        self.user = login_name()
        self.signed_in = False
        self.admin = True
        self._whole = self
        self._views: dict[tuple[str, bool], Home] = {}
        self._models: dict[tuple[ModelChoice, str | None], Model] = {}

    @cached_property
    def store(self) -> Store:
        url = os.environ.get("STEPGLASS_DATABASE_URL")
        return Store(url or self.folder / DATABASE_FILE, self.folder)

    def existing_store(self) -> Store:
        """A mistyped or emptied home folder must not pass for one where nothing has happened."""
        if not (os.environ.get("STEPGLASS_DATABASE_URL") or (self.folder / DATABASE_FILE).exists()):
            raise StepglassError(f"There is no database in {self.folder}. Check STEPGLASS_HOME.")
        return self.store

    @cached_property
    def toolbox(self) -> "Toolbox":
        from ui.home.toolbox import Toolbox  # Listing runs should not pay for loading the tools.

        return Toolbox(self.folder, self.settings, self.store.memories)

    def seen_by(self, user: str, admin: bool = False) -> "Home":
        """One person's view. Models and tools are shared."""
        if (user, admin) not in self._views:
            view = copy.copy(whole := self._whole)
            view.user, view.admin, view.signed_in = user, admin, True
            view.store, view.toolbox = whole.store.seen_by(user, admin), whole.toolbox
            view.settings = SettingsFile(whole.settings.path, writable=admin)
            self._views.setdefault((user, admin), view)
        return self._views[user, admin]

    @property
    def own(self) -> "Home":
        """Without what an administrator sees of other people."""
        return self.seen_by(self.user) if self.signed_in else self

    def of_owner(self, conversation: str) -> "Home":
        """The view that the conversation's runs work in, whoever lets them go on."""
        return self.seen_by(self.store.conversation(conversation).owner) if self.signed_in else self

    def owns(self, conversation: str) -> bool:
        return self.of_owner(conversation).user == self.user

    def require_owner(self, conversation: str) -> None:
        if not self.owns(conversation):
            raise StepglassError("Only the conversation's owner can do that.")

    def require_admin(self) -> None:
        if not self.admin:
            raise StepglassError(ADMINS_ONLY)

    def workspace(self, conversation: str, to_change: bool = False) -> Path:
        """The folder of a conversation's files and attachments."""
        (self.require_owner if to_change else self.of_owner)(conversation)
        return self.workspaces / conversation

    def sign_in(self) -> signin.SignIn | None:
        return signin.read(self.folder)

    def rules(self) -> Rules:
        return self.settings.read().rules if self.signed_in or self.sign_in() else Rules()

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
                    prices=choice.prices,
                )
                if choice.base_url
                else Model.local(choice.source, protocol, progress)
            )
        return self._models[choice, key]

    def agent(self, conversation: str | None = None, progress: OnProgress | None = None) -> Agent:
        """Slow the first time: it may download and start a model, and start MCP servers."""
        settings, rules = self.settings.read(), self.rules()
        tools, policy = self.toolbox.switched_on()
        kind = AgentUnderApproval if rules.require_approval else Agent
        agent = kind(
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
        if self.signed_in:
            agent.admission = partial(
                self.store.admission, self.user, rules.concurrent_runs, rules.daily_tokens
            )
            limits = within_allowance(agent.setup.limits, self._require_tokens)
            agent.setup = replace(agent.setup, limits=limits)
        return agent

    def commands(self, with_tools: bool = False) -> Commands:
        """What can be done with no model. Previews, edits and "Always" need the tools."""
        tools = self.toolbox.switched_on()[0] if with_tools else ()
        kind = CommandsUnderApproval if self.rules().require_approval else Commands
        return kind(
            tools, self.store, workspaces=self.workspaces, secrets=self.secrets(), user=self.user
        )

    def secrets(self) -> list[str]:
        keys = list(self.settings.read().keys.values())
        if sign_in := self.sign_in():
            keys += [sign_in.oidc_client_secret, sign_in.cookie_secret]
        return [*keys, os.environ.get("OPENAI_API_KEY", ""), *self.toolbox.servers.secrets()]

    def require_deletable(self, conversation: str) -> None:
        self.require_owner(conversation)
        if self.rules().forbid_deleting:
            raise StepglassError("An administrator has forbidden deleting conversations.")

    def delete(self, conversation: str) -> None:
        self.require_deletable(conversation)
        for run in self.store.runs(conversation, limit=1):
            self.commands().stop(run.id)
        self.store.delete(conversation, by=self.user)
        shutil.rmtree(self.workspaces / conversation, ignore_errors=True)

    def _require_tokens(self) -> None:
        with self.store.admission(self.user, None, self.rules().daily_tokens):
            pass
