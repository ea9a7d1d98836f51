"""tf.sparse"""
