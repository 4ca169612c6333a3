"""Sparse couplings, and their way onto a core: ordered, scaled and rounded."""
