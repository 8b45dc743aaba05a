"""The liquid-drop example."""
