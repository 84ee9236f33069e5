"""Put items into a taxonomy."""
