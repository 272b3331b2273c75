"""Where each number, date and URL of an answer is found in the trace. No model is asked.

A link says that a value occurs in a source. It says nothing about whether the answer is right.
"""

from collections.abc import Sequence

from agent.evidence.matching import Link, links
from agent.evidence.sources import Source, each_source, sources_of
from agent.state import Run

__all__ = ["Link", "Source", "evidence", "links", "sources_of"]


def evidence(run: Run, earlier_runs: Sequence[Run] = ()) -> list[Link]:
    """The links of a run's answer. One given with no tools is not expected to have sources."""
    found = links(run.answer or "", each_source([*earlier_runs, run]))
    return [link for link in found if link.source or run.calls]
