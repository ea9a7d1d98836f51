"""tf.audio"""
