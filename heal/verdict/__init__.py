"""The rules that a patch must pass. The model's opinion is no part of them."""
