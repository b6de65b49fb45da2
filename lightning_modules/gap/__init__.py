"""The systems of Payan et al. for GAP, and one that scores higher."""
