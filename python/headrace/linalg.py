"""tf.linalg"""
