"""The values that the layers share: effects, the scope of paths, and a merged policy."""
