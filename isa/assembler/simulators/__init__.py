"""Programs for the teaching simulators RARS and Ripes, turned into GNU syntax and RV64 as they are read."""
