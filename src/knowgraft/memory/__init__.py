"""An editable memory of texts and triples, for causal language models."""
