"""The online and per-chunk drivers, which train the streaming models."""
