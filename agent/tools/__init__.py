"""What a tool is (`tool.py`), then one file for each family of built-in tools."""
