"""Finds and builds tandem-native, the runner that has no Python."""
