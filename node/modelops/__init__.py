"""A model's life: data sets, training, calibration, evaluation, and which model is in use."""
