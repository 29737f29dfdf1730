"""What runs in a thread's own process: the checkout, the loop, and the pull request. It knows nothing of Temporal."""
