"""Whether what a model knows helps with real tasks."""
