"""Parts of pages. They draw records and send commands, and keep nothing of their own."""
