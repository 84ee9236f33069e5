"""Multi-hop reasoning: generate probes from a graph, filter them, teach a model, and measure it."""
