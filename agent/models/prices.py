"""What tokens cost, in US dollars. A price that is not known is None, never zero."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated

import msgspec

from agent.errors import StepglassError
from agent.events import Prices, Requested, Trimmed, Usage
from agent.state import Run, Step

BUILT_IN = "built-in"  # the endpoint that is recorded for the built-in model
SAMPLE = 1000  # tokens; fewer than any provider's surcharge for long requests begins at

Price = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


def checked(prices: object) -> Prices:
    """They go into the record, which must be readable afterwards."""
    try:
        return msgspec.convert(prices, tuple[Price, Price])
    except msgspec.ValidationError:
        raise StepglassError(
            "Give two prices, in US dollars for a million tokens in and out, such as (0.5, 2)."
        ) from None


def cost(
    usage: Usage, model: str, endpoint: str, at: float | None = None, prices: Prices | None = None
) -> float | None:
    """Of one request, at those prices, or else the list's at the moment `at`, or else today."""
    if prices:
        return (usage.input * prices[0] + usage.output * prices[1]) / 1e6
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


def cost_of_many(
    usage: Usage, model: str, endpoint: str, at: float, prices: Prices | None = None
) -> float | None:
    """Of many requests added up. At base rates, since their sum would pass for one long request."""
    cached = min(usage.cached, usage.input)
    samples = {
        Usage(input=SAMPLE): usage.input - cached,
        Usage(input=SAMPLE, cached=SAMPLE): cached,
        Usage(output=SAMPLE): usage.output,
    }
    rates = [(cost(sample, model, endpoint, at, prices), n) for sample, n in samples.items()]
    return total(None if rate is None else rate * n / SAMPLE for rate, n in rates)


def step_cost(step: Step) -> float | None:
    return _cost_as(step.request, step.reply.usage)


def run_cost(run: Run) -> float | None:
    """With its sub-agents and summaries, and without what a fork inherited."""
    return total(
        _cost_as(request, usage)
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


_past_cost = lru_cache(maxsize=4096)(cost)  # A run's page asks again at every click.


def _cost_as(request: Requested, usage: Usage) -> float | None:
    return _past_cost(usage, request.model, request.endpoint, request.at, request.prices)


def _spent(run: Run) -> Iterator[tuple[Usage, Requested]]:
    yield from ((step.reply.usage, step.request) for step in run.steps)
    for notes, request in [*((s.notes, s.request) for s in run.steps), (run.notes, run.request)]:
        yield from ((n.usage, request) for n in notes if request and isinstance(n, Trimmed))
    for call in run.calls.values():
        if call.child:
            yield from _spent(call.child)
