import io

import pytest

from agent import Observation, StepglassError
from agent.attachments import attach, attachments
from agent.tools.delegate import delegate
from agent.tools.files import write_file
from tests.support.endpoint import call, calls, say


def write(path, content):
    return ("write_file", {"path": path, "content": content})


@pytest.fixture
def agent(make_agent):
    return make_agent(write_file, delegate)


@pytest.fixture
def original(agent, endpoint, store):
    """An earlier turn, then three steps with side effects, and approval off."""
    endpoint.script(
        say("Hello."),
        calls(write("a.txt", "one"), ("send", {"text": "hi"})),
        calls(write("a.txt", "two"), write("b.txt", "new"), ("add", {"a": 1, "b": 2})),
        say("It is 3."),
    )
    conversation = agent.run("Hi").conversation
    agent.set_approval(conversation, False)
    run = agent.run("Work", conversation)
    before = store.read(conversation), files(agent, run)
    yield run
    assert (store.read(conversation), files(agent, run)) == before


def files(agent, run):
    return {p.name: p.read_text() for p in (agent.workspaces / run.conversation).glob("files/*")}


@pytest.mark.parametrize(
    ("step", "expected"), [(0, {}), (1, {"a.txt": "one"}), (2, {"a.txt": "two", "b.txt": "new"})]
)
def test_a_fork_repeats_the_request_with_the_files_of_that_step(
    agent, endpoint, store, sent, original, step, expected
):
    endpoint.script(say("Another answer."))
    fork = agent.resume(agent.fork(original.id, step).id)
    assert (fork.answer, fork.started.parent, fork.tokens) == ("Another answer.", original.id, 50)
    assert endpoint.bodies[-1] == endpoint.bodies[1 + step]
    assert (files(agent, fork), sent) == (expected, ["hi"])
    assert (len(store.tool_calls()), len(store.runs())) == (5, 3)
    assert [row.message for row in store.runs(fork.conversation)] == ["Work", "Hi"]


def test_a_fork_of_a_fork_can_go_further_back(agent, original):
    assert files(agent, agent.fork(agent.fork(original.id, 2).id, 1)) == {"a.txt": "one"}


def test_an_edited_message_and_instructions_with_approval_back_on(agent, endpoint, original):
    endpoint.script(call("send", text="again"))
    fork = agent.fork(original.id, message="Work harder", instructions="Be brief.")
    assert agent.resume(fork.id).status == "waiting"
    system, *_, question = endpoint.requests[-1]["messages"]
    assert (system["content"][-9:], question["content"]) == ("Be brief.", "Work harder")


def test_always_does_not_carry_over(agent, endpoint):
    endpoint.script(call("send", text="a"), say("Sent."), call("send", text="b"))
    run = agent.run("Send")
    agent.decide(run.id, run.pending[0].id, always=True)
    agent.resume(run.id)
    assert agent.resume(agent.fork(run.id, 1).id).status == "waiting"


def test_edited_arguments_run_that_call_alone_through_the_gate(agent, endpoint, original):
    endpoint.script(say("Done."))
    edit = {"path": "c.txt", "content": "other"}
    fork = agent.fork(original.id, 1, call=original.steps[1].calls[0].id, arguments=edit)
    [pending] = agent.resume(fork.id).pending
    agent.decide(fork.id, pending.id)
    assert agent.resume(fork.id).answer == "Done."
    assert files(agent, fork) == {"a.txt": "one", "b.txt": "new", "c.txt": "other"}


def test_an_edited_observation_is_marked(agent, endpoint, store, original):
    endpoint.script(say("It is 4."))
    id = original.steps[1].calls[2].id
    fork = agent.resume(agent.fork(original.id, 1, call=id, observation=Observation(True, 4)).id)
    assert endpoint.observations()[-1]["data"] == 4
    assert store.run(fork.id).calls[id].ended.edited_by == "ada"


def test_a_fork_outlives_its_source_with_its_sub_agents_and_attachments(agent, endpoint, store):
    def add_table(conversation, name):
        table = attach(agent.workspaces / conversation, name, io.BytesIO(b"n\n1\n"))
        agent.announce(conversation, name, table.description)

    endpoint.script(call("delegate", task="Look"), say("Seen."), say("Done."), say("Again."))
    add_table(conversation := agent.new_conversation(), "early.csv")
    run = agent.run("Go", conversation)
    add_table(conversation, "late.csv")
    fork = agent.fork(run.id, 1)
    store.delete(conversation, "ada")
    assert agent.resume(fork.id).answer == "Again."
    assert [attached.name for attached in store.run(fork.id).attachments] == ["early.csv"]
    assert store.run(fork.id).steps[0].calls[0].child.answer == "Seen."
    assert [a.name for a in attachments(agent.workspaces / fork.conversation)] == ["early.csv"]


@pytest.mark.parametrize(
    "wrong", [{"step": 9}, {"message": " "}, {"call": "nope", "arguments": {}}, {"arguments": {}}]
)
def test_a_fork_that_makes_no_sense_is_refused(agent, store, original, wrong):
    with pytest.raises(StepglassError):
        agent.fork(original.id, **wrong)
    assert len(store.conversations()) == 1


def test_an_approval_not_yet_acted_on_stays_behind(agent, endpoint, sent):
    endpoint.script(call("send", text="a"))
    run = agent.run("Send")
    agent.decide(run.id, run.pending[0].id)
    assert (agent.resume(agent.fork(run.id, 1).id).status, sent) == ("waiting", [])
