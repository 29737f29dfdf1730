"""Where people call heal from: each channel verifies what arrives, and answers in the thread."""
