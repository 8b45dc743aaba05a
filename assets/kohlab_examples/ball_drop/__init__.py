"""The ball-drop example."""
