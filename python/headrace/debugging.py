"""tf.debugging"""
