"""Runs models on torch tensors, with gradients. All private calls into torch are here."""
