"""Mixtures of dynamic textures (Chan, Mahadevan and Vasconcelos), for sixteen locations at a time.

Numbers in brackets are the paper's equations.
"""
