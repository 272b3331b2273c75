"""Full-text search. Its index is made from the events, off a run's path."""
