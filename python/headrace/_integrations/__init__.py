"""What joins datasets to other libraries. Private."""
