"""The super learner."""
