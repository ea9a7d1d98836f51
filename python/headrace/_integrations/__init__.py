"""What joins datasets to other processes and libraries. Private.

`_sources` and `_trainers` belong to this layer too. They stay outside it because pickles name their classes.
"""
