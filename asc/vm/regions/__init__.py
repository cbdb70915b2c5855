"""Which code is translated, where that happens, and how translations are kept and reused."""
