"""The parent scorer: retrieve a term's candidate parents, describe each pair, and rank them."""
