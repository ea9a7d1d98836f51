"""tf.strings"""
