"""The statistics in a browser: pages and charts drawn by the server, with no script and no outside assets."""
