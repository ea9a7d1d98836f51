"""tf.lookup"""
