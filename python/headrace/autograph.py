"""tf.autograph"""
