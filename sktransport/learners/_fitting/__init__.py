"""Fit any learner: on many subsets, with weights and groups, on folds, and seeded."""
