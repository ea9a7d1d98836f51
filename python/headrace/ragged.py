"""tf.ragged"""
