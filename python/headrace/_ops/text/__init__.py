"""Tokenizers, and the ops of TensorFlow Text that prepare their tokens for a model."""
