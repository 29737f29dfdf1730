"""From a model's reply to the new bytes of the files that it edits."""
