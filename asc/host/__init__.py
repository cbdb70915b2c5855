"""The process and the machine that a run happens in: their limits and their settings."""
