"""The statistics, trajectories and risks in a browser: pages drawn by the server, with no outside assets."""
