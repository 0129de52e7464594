"""Small targets: robust CUR."""
