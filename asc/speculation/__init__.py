"""Running ahead: workers, what they are sent, and the main loop that takes what they find."""
