"""tf.signal"""
