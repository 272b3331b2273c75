"""The browser app and the command line: the only place that joins the engine to storage."""
