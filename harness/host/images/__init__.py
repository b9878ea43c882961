"""Container images: building ours, reading archives, fetching from registries."""
