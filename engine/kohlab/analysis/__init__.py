"""From draws to tables, figures of merit and plain words. Nothing here needs TensorFlow."""
