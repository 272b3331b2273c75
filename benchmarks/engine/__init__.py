"""The engine against agno and LangGraph: `python -m benchmarks.engine`."""
