"""tf.bitwise"""
