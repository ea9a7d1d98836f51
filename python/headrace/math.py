"""tf.math"""
