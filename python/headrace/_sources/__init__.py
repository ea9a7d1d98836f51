"""Datasets over formats and objects that TensorFlow has no reader for."""
