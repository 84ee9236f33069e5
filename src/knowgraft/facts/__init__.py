"""What a model knows of facts: cloze probes, name filters and prompts."""
