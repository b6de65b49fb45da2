"""The systems of Payan et al. for GAP, and one that goes past them."""
