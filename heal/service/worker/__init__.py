"""A worker: it takes turns from Temporal, and runs each in a process that holds only its own tenant's things."""
