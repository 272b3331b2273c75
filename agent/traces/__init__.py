"""What can be done with a recorded run: fork, compare, replay and send it as telemetry."""
