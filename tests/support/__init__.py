"""Servers and programs that the tests run against."""
