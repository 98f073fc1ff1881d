"""Camera frames, masks and what the estimator takes from them."""
