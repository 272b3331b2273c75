"""The engine against agno and LangGraph, on one scripted endpoint: `python -m benchmarks.engine`."""
