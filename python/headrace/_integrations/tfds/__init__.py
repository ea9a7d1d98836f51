"""Reading the directories that TensorFlow Datasets has prepared."""
