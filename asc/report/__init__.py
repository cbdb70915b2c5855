"""The page that `--report` writes, and the recording behind it."""
