"""Handles tensors of any layout, and the containers that hold them."""
