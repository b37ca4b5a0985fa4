"""Pharmacodynamic curves: a shape E(C), acting on a drug-free baseline directly or through a delay.

Parameters travel on their *working* scale, which is the logarithm of a positive one. Each is an array whose last axis
is the N subjects, or 1 if they share it; leading axes hold quadrature nodes or candidate starts.
"""
