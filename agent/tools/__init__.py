"""What a tool is (`tool.py`), then a file or folder for each family of tools."""
