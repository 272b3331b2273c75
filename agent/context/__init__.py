"""What the model is sent: the record as messages, within its window."""
