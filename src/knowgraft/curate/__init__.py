"""Place terms, build and audit taxonomies, and find hypernyms, all with one parent scorer."""
