"""What each input column adds to a logit."""
