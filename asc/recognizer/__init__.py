"""Finds the recurring instruction pointers whose future states can be foreseen."""
