"""Translates hot regions of guest code to host code."""
