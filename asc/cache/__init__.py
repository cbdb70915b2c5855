"""The trajectory cache: its entries, and the native code that records, checks and applies them."""
