"""heal in a pipeline. `mending` runs the change's code and leaves `artifacts`; `publish` delivers from those alone."""
