"""The ops, one family per package. Private: the public modules re-export them."""
