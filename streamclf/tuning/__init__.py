"""Search for the parameters that score best on rows that were not learned."""
