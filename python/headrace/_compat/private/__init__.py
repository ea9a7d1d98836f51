"""TensorFlow's private modules, as far as Keras imports them."""
