"""The commands. They are thin layers over the Python API."""
