"""A task in smolagents, with the same server, tools and scoring. It needs a `tool_file`."""

import os
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import smolagents

from agent import Tool
from agent.evals import Task, faults
from agent.models import local
from agent.tools.plugins import load_plugins
from benchmarks.quality.measure import Row

# Its own limits are 20 steps and no length. A model that loops would take many minutes a task.
MOST_STEPS = 4
LONGEST_REPLY = 128  # tokens


class Counting(smolagents.OpenAIServerModel):
    read = written = 0

    def generate(self, *arguments, **options):
        message = super().generate(*arguments, **options)
        self.read += message.raw.timings["prompt_n"]
        self.written += message.raw.timings["predicted_n"]
        self.said.append(message.content)
        return message


def as_peer_tool(tool: Tool, task: Task, called: set[str]) -> smolagents.Tool:
    class Wrapped(smolagents.Tool):
        name, description, output_type = tool.name, tool.description, "any"
        skip_forward_signature_validation = True

        def __init__(self):
            properties = tool.parameters["properties"]
            self.inputs = {key: {"description": key, **part} for key, part in properties.items()}
            super().__init__()

        def forward(self, *arguments, **named):
            called.add(tool.name)
            if tool.risk != "safe" and tool.name not in task.allow:
                return "The user denied this call."
            return tool(*arguments, **named)

    return Wrapped()


def with_smolagents(task: Task) -> Row:
    server, file, called = local.serve(), Path(task.tool_file), set()
    model = Counting(
        server.name, server.base_url, server.api_key, temperature=0, max_tokens=LONGEST_REPLY
    )
    model.said = []
    [source] = [source for source in load_plugins(file.parent) if source.name == file.name]
    tools = [as_peer_tool(tool, task, called) for tool in source.tools]
    agent = smolagents.ToolCallingAgent(tools, model, max_steps=MOST_STEPS, verbosity_level=-1)
    for message in (*task.earlier, task.question):
        called.clear()
        answer = str(agent.run(message, reset=False))
    found = faults(task, answer, called)
    costs = {"read": model.read, "written": model.written}
    return {"right": not found, "faults": found, "said": model.said, **costs}
