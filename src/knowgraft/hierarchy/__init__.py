"""The six hierarchy properties: probe them, and teach them."""
