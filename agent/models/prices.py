"""What tokens cost at list prices, in US dollars. A price that is not known is None, never zero."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from agent.events import Requested, Trimmed, Usage
from agent.state import Run, Step

BUILT_IN = "built-in"  # the endpoint that is recorded for the built-in model
SAMPLE = 1000  # tokens; fewer than any provider's surcharge for long requests begins at


def cost(usage: Usage, model: str, endpoint: str, at: float | None = None) -> float | None:
    """Of one request, at the prices of the moment `at`, or else today's."""
    if endpoint == BUILT_IN:
        return 0.0
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=min(usage.cached, usage.input),
    )
    moment = datetime.fromtimestamp(at, UTC) if at else None
    for url in (endpoint, None):
        with suppress(LookupError):
            price = genai_prices.calc_price(
                tokens, model, provider_api_url=url, genai_request_timestamp=moment
            )
            return float(price.total_price)
    return None


_past_cost = lru_cache(maxsize=4096)(cost)  # A run's page asks again at every click.


def cost_of_many(usage: Usage, model: str, endpoint: str, at: float) -> float | None:
    """Of many requests added up. At base rates, since their sum would pass for one long request."""
    cached = min(usage.cached, usage.input)
    samples = {
        Usage(input=SAMPLE): usage.input - cached,
        Usage(input=SAMPLE, cached=SAMPLE): cached,
        Usage(output=SAMPLE): usage.output,
    }
    prices = [(cost(sample, model, endpoint, at), count) for sample, count in samples.items()]
    return total(None if price is None else price * count / SAMPLE for price, count in prices)


def step_cost(step: Step) -> float | None:
    return _past_cost(step.reply.usage, step.request.model, step.request.endpoint, step.request.at)


def run_cost(run: Run) -> float | None:
    """With its sub-agents and summaries, and without what a fork inherited."""
    return total(
        _past_cost(usage, request.model, request.endpoint, request.at)
        for usage, request in _spent(run)
        if request.copied == run.started.copied
    )


def total(costs: Iterable[float | None]) -> float | None:
    amount = 0.0
    for part in costs:
        if part is None:
            return None
        amount += part
    return amount


def _spent(run: Run) -> Iterator[tuple[Usage, Requested]]:
    yield from ((step.reply.usage, step.request) for step in run.steps)
    for notes, request in [*((s.notes, s.request) for s in run.steps), (run.notes, run.request)]:
        yield from ((n.usage, request) for n in notes if request and isinstance(n, Trimmed))
    for call in run.calls.values():
        if call.child:
            yield from _spent(call.child)
