"""Moving objects: tensor ring, total variation and l½."""
