"""Likelihoods that integrate each subject's density over a few random effects.

Subject i has the likelihood ∫ exp(f_i(u; ψ)) N(u; 0, I) du, where u holds q standard normal effects and ψ all P
parameters, those of the effects' covariance included. There are N subjects and K nodes, and subjects are the last axis.
"""
