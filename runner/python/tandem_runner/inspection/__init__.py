"""Measures a prepared program with untimed calls: memory, compiler coverage and profiles."""
