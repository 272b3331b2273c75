"""Each engine with its own SQLite storage and default settings, streaming, with the same tools.

`python -m benchmarks.engine.contestants NAME URL DATABASE` runs each message that comes on its
input as a new conversation, and prints what that cost.
"""

import json
import os
import resource
import sys
import time
import uuid
from collections import deque
from collections.abc import Callable

Ask = Callable[[str], str]


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def nap(n: int) -> int:
    """Wait for a second."""
    time.sleep(1)
    return n


def stepglass(url: str, database: str) -> Ask:
    from agent import Agent, Model, tool
    from storage import Store

    tools = [tool(function, risk="safe") for function in (add, nap)]
    model = Model("scripted", url, "benchmark-key-0123456789")
    agent = Agent(model, tools, Store(f"sqlite:///{database}"), max_steps=10_000)
    return lambda message: deque(agent.stream(message), maxlen=1)[0].message


def agno(url: str, database: str) -> Ask:
    from agno.agent import Agent
    from agno.db.sqlite import SqliteDb
    from agno.models.openai import OpenAIChat

    model = OpenAIChat(id="scripted", base_url=url, api_key="none")
    agent = Agent(model=model, tools=[add, nap], db=SqliteDb(db_file=database), telemetry=False)

    def ask(message: str) -> str:
        events = agent.run(message, stream=True, session_id=uuid.uuid4().hex)
        return "".join(event.content or "" for event in events)

    return ask


def langgraph(url: str, database: str) -> Ask:
    import sqlite3

    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.sqlite import SqliteSaver

    model = ChatOpenAI(model="scripted", base_url=url, api_key="none")
    saver = SqliteSaver(sqlite3.connect(database, check_same_thread=False))
    graph = create_agent(model, [add, nap], checkpointer=saver)

    def ask(message: str) -> str:
        config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 10_000}
        stream = graph.stream({"messages": [("user", message)]}, config, stream_mode="messages")
        return "".join(chunk.content for chunk, _ in stream if chunk.type != "tool")

    return ask


CONTESTANTS = {engine.__name__: engine for engine in (stepglass, agno, langgraph)}

if __name__ == "__main__":
    os.environ |= {"AGNO_TELEMETRY": "false", "LANGSMITH_TRACING": "false"}
    ask = CONTESTANTS[sys.argv[1]](*sys.argv[2:])
    for message in sys.stdin:
        cpu, wall = time.process_time(), time.perf_counter()
        answer = ask(message)
        cost = {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}
        assert answer.startswith("word"), answer
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps(cost | {"peak": peak}), flush=True)
