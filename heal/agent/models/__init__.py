"""The models that heal can ask, behind one seam."""
