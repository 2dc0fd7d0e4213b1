"""Programs that measure the accuracy and speed of sktransport."""
