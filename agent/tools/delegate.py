"""Sub-agents. Their runs are in the parent's conversation, so they share its gate, its record and
its files. Delegating is itself safe: making the call again only resumes the sub-agent.
"""

import math
from dataclasses import replace

from agent.errors import StoreError
from agent.events import Event, Resumed, Started, new_id
from agent.log import Log
from agent.loop import Loop
from agent.tools.tool import Context, ToolError, Unfinished, tool

DEEPEST = 2  # a sub-agent's sub-agent may not delegate


def _may_delegate(context: Context) -> bool:
    return len(context.conversation.run(context.run).lineage) <= DEEPEST


@tool(risk="safe", timeout=math.inf, offered=_may_delegate)
def delegate(task: str, context: Context, tools: list[str] | None = None) -> str:
    """Hand a large, separate task to a sub-agent, and get its answer. It sees only `task`, and has
    your tools, or those that you name. Several can work at once.
    """
    parent = context.engine
    assert parent
    own = {tool.name: tool for tool in parent.setup.tools}
    names = [name for name in own if name != "delegate"] if tools is None else tools
    if not task.strip() or not own.keys() >= set(names):
        raise ToolError(f"Describe the task, and name only tools of your own: {', '.join(own)}.")
    earlier = context.conversation.run(context.run).calls[context.call].child
    id, store = earlier.id if earlier else new_id(), parent.log.store
    try:
        with store.own(id):
            log = parent.log.branch()
            log.change(lambda: _beginning(log, context, id, task))
            setup = replace(parent.setup, tools=[own[name] for name in dict.fromkeys(names)])
            for _ in Loop(setup, log, id):
                if parent.watch.closed:  # Its parent was interrupted, so it is too.
                    raise Unfinished
    except StoreError:
        raise Unfinished from None  # The parent hears of it when it next writes.
    run = log.state.run(id)
    if run.status == "waiting":
        raise Unfinished
    if not run.answer:
        raise ToolError(f"The sub-agent did not finish. {run.reason}")
    return run.answer


def _beginning(log: Log, context: Context, id: str, task: str) -> list[Event]:
    parent = log.state.run(context.run)
    child, by = parent.calls[context.call].child, parent.started.by
    if parent.ended or (child and child.id != id):
        raise Unfinished
    if not child:
        attachments = list(log.state.attachments.values())
        return [Started(task, by, parent.id, context.call, attachments, run=id)]
    return [] if child.ended else [Resumed(by, run=id)]
