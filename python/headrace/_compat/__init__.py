"""What only code written for other versions and other parts of TensorFlow needs."""
