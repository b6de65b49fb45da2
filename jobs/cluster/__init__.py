"""Ray, its nodes, and the storage that they share."""
