"""Makes a long session readable: as a DAG of steps with its waste, or as a short transcript.

`files`, `runs` and `stored` load a `Trajectory`. `analysis` and `compression` take one, and `waste_index`
keeps the waste of every stored session. Nothing is imported here, since the loop needs only `cutting`.
"""
