"""Match the concepts of one taxonomy to those of another."""
