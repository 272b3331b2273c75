"""Talking to models: the endpoint, the protocols and the built-in model."""
