import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent import Model, Tool
from agent.events import Delta
from agent.masking import MASK, LiveMask, Masker
from tests.storage.test_store import on_disk
from tests.support.endpoint import SILENCE, Stream, call, refuse, say, words

KEY = "an-endpoint-key-0123456789"
ODD = 'p/a+ss "word" \\ 秘密&more=1'
HOOK = "https://hooks.example.com/services/Zq81Lm0Pw7Rt5Yx3"
LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2
BEGIN, END = "-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----"
RANDOM = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ"

# What stays before the secret, the secret, and what stays after it.
SECRETS = [
    *[
        ("see\n", secret, " here")
        for secret in [
            "sk-proj-" + "aB3" * 12,
            "ghp_" + "a1" * 18,
            "AKIA" + "A1" * 8,
            *(start + RANDOM for start in ["sk_live_", "xai-", "tvly-dev-", "hf_", "ya29."]),
            f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
            f"{BEGIN}\nMIIE\nabc=\n{END}",
            f"{BEGIN}\\n{LINE}\\n{END}",
            f'{BEGIN}\\n" +\n  "{LINE}\\n" +\n  "{END}',
            f"{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n{LINE}\n{END}",
            f"{BEGIN}\n{LINE}\n{LINE[:30]}",
            KEY,
            KEY[:15],
            HOOK,
            ODD,
            json.dumps(ODD)[1:-1],
            json.dumps(json.dumps(ODD, ensure_ascii=False)[1:-1], ensure_ascii=False)[1:-1],
            quote(ODD),
            quote(ODD, safe="")[:-4],
            quote_plus(ODD),
        ]
    ],
    ("line\\n", "ghp_" + "a1" * 18, "\\n"),
    ("?q=key%3D", "ghp_" + "a1" * 18, "&x"),
    ("postgresql://ada:", "h0rse@St4ple!", "@db.example.com:5432/shop"),
    ("redis://:", "s3cr3tpw", "@localhost"),
    ("curl -H 'Authorization: Bearer ", RANDOM, "' x"),
    ('{"authorization": "Basic ', "YWRhOmhvcnNlMTIz", '"}'),
    ("Proxy-Authorization: Token ", RANDOM, "\n"),
    ("X-API-Key: ", RANDOM, "\nAccept: */*"),
    ("aws_secret_access_key = ", f"{RANDOM}/K7+MDENG", "\n"),
    ("https://hooks.slack.com/services/T01AB/B02CD/", RANDOM, "."),
]
ORDINARY = [
    "ollama: a task-force-for-the-year-2026 uses sk-learn-and-other-tools-v2 in ASIA",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, id 123e4567-e89b-12d3-a456-426614174000",
    'headers = {"Authorization": f"Bearer {token}"}  # or Authorization: Bearer YOUR_API_KEY_HERE',
    "Authorization: Basic authentication is weak. Bearer bonds-of-the-1980s are gone.",
    "authorization = request.headers.authorization_v2_value",
    "postgres://user:password@host postgres://postgres:postgres@db mysql://root:${PW}@db",
    "http://localhost:8080/@ada https://example.com:443?to=a@b.org ssh://git@example.com:22/x",
    f'if line.startswith("{BEGIN}"):\n    return read(file)\nassert text.endswith("{END}")',
    f"-----BEGIN CERTIFICATE-----\n{LINE}\n-----END CERTIFICATE-----",
    "See https://hooks.example.com/services/ for an-endpoint, hf_hub_download and pypi-publish.",
    "密钥不在这里。",
]
MASKER = Masker([KEY, ODD, HOOK, "ollama", ""])


def streamed(text, size):
    live = LiveMask(MASKER)
    pieces = [live.feed(text[at : at + size]) for at in range(0, len(text), size)]
    return "".join(pieces) + live.flush()


@pytest.mark.parametrize(("before", "secret", "after"), SECRETS)
def test_a_secret_is_masked_whole_or_in_pieces(before, secret, after):
    text, masked = before + secret + after, before + MASK + after
    assert MASKER({"text": [text]}) == {"text": [masked]}
    assert {streamed(text, size) for size in (1, 2, 3, 7, 1000)} == {masked}
    assert MASKER.text(masked) == masked


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_code_and_placeholders_are_left_alone(text):
    assert MASKER([text]) == [MASKER.text(text)] == [streamed(text, 3)] == [text]


def test_a_header_is_known_by_its_name():
    headers = {"Authorization": "Basic YWRhOmhvcnNlMTIz", "x-api-key": RANDOM, "etag": RANDOM}
    assert MASKER(headers) == {"Authorization": f"Basic {MASK}", "x-api-key": MASK, "etag": RANDOM}


def test_a_key_that_begins_like_the_configured_one_is_masked_whole():
    mask = Masker([f"sk-ant-api03-{RANDOM}"])
    assert mask.text(f"sk-ant-api03-{RANDOM[:10]}{RANDOM}") == MASK
    assert mask.text("Keys begin with sk-ant-api03-.") == "Keys begin with sk-ant-api03-."


@given(
    st.lists(st.sampled_from([*map("".join, SECRETS), *ORDINARY, *" s:\n"]), max_size=4),
    st.integers(1, 40),
)
def test_a_stream_is_masked_as_its_whole_text_is(parts, size):
    text = "".join(parts)
    assert streamed(text, size) == MASKER.text(text) == MASKER([text])[0]


def test_a_stream_is_held_up_only_where_a_secret_may_begin():
    live = LiveMask(MASKER)
    pieces = ["The", " rivers", " of", " an", "-end", "less", " sk", "y", "。"]
    assert [*map(live.feed, pieces)] == (
        ["The", " rivers", " of", " ", "", "an-endless", " ", "sky", "。"]
    )


@pytest.mark.parametrize("unit", ["sk-", " eyJ", "://a:", f"{BEGIN}\n", "Bearer ", KEY[:11]])
def test_text_full_of_beginnings_does_not_hang(unit):
    text = unit * (200_000 // len(unit))
    assert streamed(text[:50_000], 4) == MASKER.text(text[:50_000])
    assert MASKER([text]) == [text]


@pytest.fixture
def keyed(make_agent, endpoint):
    leak = Tool("leak", "", {"type": "object"}, lambda: {KEY: [f"key={KEY}"]}, "safe")
    return make_agent(leak, model=Model("m", endpoint.url, KEY), approval=False)


def test_no_key_is_stored_or_sent_wherever_it_turns_up(keyed, endpoint, store, sent):
    endpoint.script(call("leak"), call("send", text=KEY), say(f"It is {KEY}.", size=3))
    run = keyed.run(f"{'x' * 70} {KEY}")
    keyed.rename(run.conversation, f"{'x' * 60} {KEY}")

    assert (run.answer, sent) == (f"It is {MASK}.", [])
    assert "masked secret" in endpoint.observations()[1]["message"]
    assert KEY[:12].encode() not in on_disk(store) + b"".join(endpoint.bodies)


def test_the_live_text_never_shows_a_key(keyed, endpoint):
    endpoint.script(say(f"It is {KEY}, said Anna", size=3))
    deltas = [piece.text for piece in keyed.stream("Say it") if isinstance(piece, Delta)]
    assert "".join(deltas) == f"It is {MASK}, said Anna"


@pytest.mark.parametrize("part", [KEY[:9], KEY[:20], "ghp_" + RANDOM[:30]])
def test_a_stop_in_the_middle_of_a_key_stores_none_of_it(keyed, endpoint, store, part):
    endpoint.script(Stream([*words(f"The key is: {part}", 100), SILENCE]))
    for piece in keyed.stream("Say it"):
        if isinstance(piece, Delta):
            keyed.stop(store.runs()[0].id)
    assert keyed.get(store.runs()[0].id).notes[-1].text == "The key is: "
    assert part[:9].encode() not in on_disk(store)


def test_an_error_that_is_clipped_inside_a_key_stores_none_of_it(keyed, endpoint, store):
    endpoint.script(refuse(404, f"{'x' * 280} {KEY}"))
    assert f"x {MASK})" in keyed.run("Hi").reason
    assert KEY[:12].encode() not in on_disk(store)


def test_one_secret_may_be_given_without_a_list(make_agent, endpoint):
    endpoint.script(say("Noted."))
    run = make_agent(secrets="correct-horse-battery").run("It is correct-horse-battery.")
    assert run.message == "It is [secret masked]."
