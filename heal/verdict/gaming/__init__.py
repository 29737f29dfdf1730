"""Rule 5: a patch must not game the tests. `conduct` watches it run; the others read what behaviour cannot tell."""
