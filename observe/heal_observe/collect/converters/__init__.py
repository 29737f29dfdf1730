"""One function for each log format: it tells a `Scribe` what a record says."""
