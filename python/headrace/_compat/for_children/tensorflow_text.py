"""What `import tensorflow_text` finds in a process that was started by one in which headrace stands in."""

from headrace._compat.stand_in import take_over

take_over(__name__)
